package consumer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"rollrank/internal/kafka"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

// commitMetadata goes with every committed offset. It is what a wiped Redis is rebuilt from.
type commitMetadata struct {
	Namespace string    `json:"rollrank"`
	TopicID   string    `json:"topic_id"`
	First     int64     `json:"first"`
	Since     time.Time `json:"since"`
	Adopted   bool      `json:"adopted,omitempty"`
}

func metadataOf(db *store.Store, position store.Position) commitMetadata {
	origin := db.Origin()
	return commitMetadata{
		Namespace: db.Options().Redis.Namespace, TopicID: position.TopicID, First: position.First,
		Since: origin.Since, Adopted: origin.Adopted,
	}
}

func (n commitMetadata) encode() string {
	encoded, _ := json.Marshal(n) //nolint:errchkjson // Since is a time that was decoded or read from a clock.
	return string(encoded)
}

type commit struct {
	offset int64
	// metadata is nil unless rollrank made the commit.
	metadata *commitMetadata
}

func (a *Admin) commits(ctx context.Context) (map[ranking.Partition]commit, error) {
	offsets, err := a.FetchOffsets(ctx, a.config.Group)
	if err == nil {
		err = offsets.Error()
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("fetch the offsets of group %s: %w", a.config.Group, err)
	}
	commits := map[ranking.Partition]commit{}
	for _, offset := range offsets.Sorted() {
		found := commit{offset: offset.At, metadata: &commitMetadata{}}
		if json.Unmarshal([]byte(offset.Metadata), found.metadata) != nil || found.metadata.Namespace == "" {
			found.metadata = nil
		}
		if offset.At >= 0 {
			commits[ranking.Partition{Topic: offset.Topic, Number: offset.Partition}] = found
		}
	}
	return commits, nil
}

// ownMetadata is nil unless this deployment made the commit.
func (a *Admin) ownMetadata(commit commit) *commitMetadata {
	if commit.metadata == nil || commit.metadata.Namespace != a.db.Options().Redis.Namespace {
		return nil
	}
	return commit.metadata
}

func firstPosition(offset int64, topicID string) store.Position {
	return store.Position{Offset: offset, Epoch: -1, First: offset, TopicID: topicID}
}

// origin is where to begin with a Redis that has no state: where this deployment
// first began if the group remembers that, and otherwise at kafka.start.
func (a *Admin) origin(ctx context.Context) (store.Origin, error) {
	logs, err := a.WholeLogs(ctx, a.topics)
	if err != nil {
		return store.Origin{}, err
	}
	commits, err := a.commits(ctx)
	if err != nil {
		return store.Origin{}, err
	}
	for _, commit := range commits {
		if metadata := a.ownMetadata(commit); metadata != nil {
			return a.formerOrigin(metadata, logs, commits), nil
		}
	}
	origin := store.Origin{Since: a.db.Now(), Positions: map[ranking.Partition]store.Position{}}
	switch a.config.Start {
	case kafka.StartCommitted:
		return a.takeover(origin, logs, commits)
	case kafka.StartLatest:
		for partition, log := range logs {
			origin.Positions[partition] = firstPosition(log.Stable, log.TopicID)
		}
		return origin, nil
	default:
		return a.history(ctx, origin, logs)
	}
}

func (a *Admin) formerOrigin(former *commitMetadata, logs map[ranking.Partition]kafka.Log, commits map[ranking.Partition]commit) store.Origin {
	origin := store.Origin{Since: former.Since, Adopted: former.Adopted, Positions: map[ranking.Partition]store.Position{}}
	for partition, log := range logs {
		position := firstPosition(log.Start, log.TopicID)
		commit, committed := commits[partition]
		if metadata := a.ownMetadata(commit); metadata != nil {
			position = firstPosition(metadata.First, metadata.TopicID)
		} else if committed && origin.Adopted {
			position = firstPosition(commit.offset, log.TopicID)
		}
		origin.Positions[partition] = position
	}
	return origin
}

func (a *Admin) takeover(origin store.Origin, logs map[ranking.Partition]kafka.Log, commits map[ranking.Partition]commit) (store.Origin, error) {
	if err := a.db.CheckAdoptable(); err != nil {
		return origin, err
	}
	origin.Adopted = true
	for partition, log := range logs {
		commit, committed := commits[partition]
		if !committed && log.Start < log.End {
			return origin, fmt.Errorf("%w: kafka.start is committed, but group %q has no offset for %s, so it is not known which of its records the boards hold: "+
				"name the old consumer's group in kafka.group, or commit an offset for it", store.ErrRefused, a.config.Group, partition)
		}
		if !committed {
			commit.offset = log.End
		}
		origin.Positions[partition] = firstPosition(commit.offset, log.TopicID)
	}
	return origin, nil
}

// history starts at the oldest record, or at kafka.start's time. The boards are
// complete from that time, or from 1970, unless retention has cut a partition later.
func (a *Admin) history(ctx context.Context, origin store.Origin, logs map[ranking.Partition]kafka.Log) (store.Origin, error) {
	now, from := origin.Since, int64(0)
	if a.config.Start == kafka.StartAtTime {
		from = max(a.config.StartTime.UnixMilli(), 0)
	}
	firsts, err := a.ListOffsetsAfterMilli(ctx, from, a.topics...)
	if err != nil {
		return origin, fmt.Errorf("ask Kafka where to start: %w", err)
	}
	since := from
	for partition, log := range logs {
		first, listed := firsts.Lookup(partition.Topic, partition.Number)
		if !listed || first.Err != nil {
			return origin, kafka.NoLeaderError(partition)
		}
		if first.Timestamp < 0 {
			first.Timestamp = now.UnixMilli()
		}
		// Listing by time would pass over records that have no timestamp.
		if a.config.Start != kafka.StartAtTime {
			first.Offset = log.Start
		}
		if log.Start > 0 && first.Offset == log.Start {
			since = max(since, first.Timestamp)
		}
		origin.Positions[partition] = firstPosition(min(first.Offset, log.Stable), log.TopicID)
	}
	origin.Since = time.UnixMilli(min(since, now.UnixMilli()))
	return origin, nil
}
