package redrive

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// span is one partition of the dead-letter topic, and how far earlier runs got.
// The marks are kept as a group's committed offset and its metadata.
type span struct {
	start, end int64
	// done holds for every reason. doneByReason is ahead of it after a filtered run.
	done         int64
	doneByReason map[string]int64
}

func (s *span) mark(reason string) int64 { return max(s.start, s.done, s.doneByReason[reason]) }

// firstWanted is where a run for these reasons, or for all, starts to read.
func (s *span) firstWanted(reasons []string) int64 {
	if len(reasons) == 0 {
		return max(s.start, s.done)
	}
	first := s.end
	for _, reason := range reasons {
		first = min(first, s.mark(reason))
	}
	return first
}

func (s *span) finish(reasons []string) {
	if len(reasons) == 0 {
		s.done = s.end
		clear(s.doneByReason)
	}
	for _, reason := range reasons {
		s.doneByReason[reason] = s.end
	}
}

// progress has a span for each partition.
type progress struct {
	group, topic string
	spans        map[int32]*span
}

func loadProgress(ctx context.Context, admin *kadm.Client, group, topic string) (*progress, error) {
	starts, startErr := admin.ListStartOffsets(ctx, topic)
	ends, endErr := admin.ListEndOffsets(ctx, topic)
	if err := errors.Join(startErr, endErr, starts.Error(), ends.Error()); err != nil {
		return nil, fmt.Errorf("list the offsets of %s: %w", topic, err)
	}
	marks, err := admin.FetchOffsets(ctx, group)
	if err == nil {
		err = marks.Error()
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("read the progress in the group %s: %w", group, err)
	}
	p := &progress{group: group, topic: topic, spans: map[int32]*span{}}
	for partition, end := range ends[topic] {
		s := &span{start: starts[topic][partition].Offset, end: end.Offset, doneByReason: map[string]int64{}}
		// A mark past the end belongs to an earlier log. Without marks, more is sent, never less.
		if mark, ok := marks.Lookup(topic, partition); ok && mark.At <= s.end {
			var byReason map[string]int64
			_ = json.Unmarshal([]byte(mark.Metadata), &byReason)
			s.done = max(mark.At, 0)
			for reason, offset := range byReason {
				if offset <= s.end {
					s.doneByReason[reason] = offset
				}
			}
		}
		p.spans[partition] = s
	}
	return p, nil
}

func (p *progress) save(ctx context.Context, admin *kadm.Client, reasons []string) error {
	var marks kadm.Offsets
	for partition, s := range p.spans {
		s.finish(reasons)
		byReason, err := json.Marshal(s.doneByReason)
		if err != nil {
			return err
		}
		marks.Add(kadm.Offset{Topic: p.topic, Partition: partition, At: s.done, LeaderEpoch: -1, Metadata: string(byReason)})
	}
	if err := admin.CommitAllOffsets(ctx, p.group, marks); err != nil {
		return fmt.Errorf("the records were sent, but the next run will send them again: save the progress in the group %s: %w", p.group, err)
	}
	return nil
}
