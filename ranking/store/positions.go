package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"rollrank/ranking"
)

// PositionField names a partition in the hash of positions.
func PositionField(partition ranking.Partition) string { return "at:" + partition.String() }

// Position is how far a partition has been counted.
type Position struct {
	// Offset is that of the next record.
	Offset int64
	// Epoch is the leader epoch of the record before it, or -1. It shows a log
	// that was truncated and has grown again.
	Epoch int32
	// First is the offset that counting began at.
	First int64
	// TopicID, in hex, shows a topic that was deleted and created again.
	TopicID string
	Pending Pending
}

// Pending names the call that last moved a position. For as long as its list exists,
// the partition's events from an offset on are recorded and not yet on the boards.
type Pending struct {
	// List is empty if no writer has moved the position.
	List string
	Call int
	From int64
}

// ReplacedBy reports whether topicID is that of a later topic with the same name.
func (p Position) ReplacedBy(topicID string) bool {
	return p.TopicID != topicID && p.TopicID != "" && topicID != ""
}

// NoPosition is that of a partition which Redis does not know.
var NoPosition = Position{Offset: -1}

const positionLayout, pendingLayout = "%d %d %d %s", " %s %d %d"

// Encode is the position as Redis holds it.
func (p Position) Encode() string {
	if p == NoPosition {
		return ""
	}
	text := fmt.Sprintf(positionLayout, p.Offset, p.Epoch, p.First, cmp.Or(p.TopicID, "-"))
	if p.Pending.List != "" {
		text += fmt.Sprintf(pendingLayout, p.Pending.List, p.Pending.Call, p.Pending.From)
	}
	return text
}

func decodePosition(text string) (Position, error) {
	if text == "" {
		return NoPosition, nil
	}
	var p Position
	const fieldsWithoutPending = 4
	fields, err := fmt.Sscanf(text, positionLayout+pendingLayout, &p.Offset, &p.Epoch, &p.First, &p.TopicID, &p.Pending.List, &p.Pending.Call, &p.Pending.From)
	if err != nil && fields != fieldsWithoutPending {
		return p, fmt.Errorf("damaged position %q: %w", text, err)
	}
	if p.TopicID == "-" {
		p.TopicID = ""
	}
	return p, nil
}

// Positions has each partition's Position in each shard. Shards differ after a
// crash, or when one of them has gone back in time. The slices are
// replaced, never changed, so a shallow copy is a snapshot.
type Positions map[ranking.Partition][]Position

// Earliest is where reading must resume so that no shard misses a record.
func (p Positions) Earliest(partition ranking.Partition) Position {
	return slices.MinFunc(p[partition], func(a, b Position) int { return cmp.Compare(a.Offset, b.Offset) })
}

// Partitions are in order.
func (p Positions) Partitions() []ranking.Partition {
	return slices.SortedFunc(maps.Keys(p), ranking.Partition.Compare)
}

// Positions reads how far partitions have been counted.
func (s *Store) Positions(ctx context.Context, partitions []ranking.Partition) (Positions, error) {
	positions := make(Positions, len(partitions))
	for _, partition := range partitions {
		positions[partition] = make([]Position, len(s.shards))
	}
	return positions, s.EachShard(ctx, func(ctx context.Context, shard *Shard) error {
		held, err := shard.Positions(ctx, partitions)
		for i, position := range held {
			positions[partitions[i]][shard.Number] = position
		}
		return err
	})
}

// Positions follows the order of partitions.
func (sh *Shard) Positions(ctx context.Context, partitions []ranking.Partition) ([]Position, error) {
	fields := make([]string, len(partitions))
	for i, partition := range partitions {
		fields[i] = PositionField(partition)
	}
	held, err := sh.Store.ReadFields(ctx, sh.Keys.Positions(), fields)
	if err != nil {
		return nil, fmt.Errorf("read the positions from Redis: %w", err)
	}
	positions := make([]Position, len(held))
	for i, text := range held {
		if positions[i], err = decodePosition(text); err != nil {
			return nil, err
		}
	}
	return positions, nil
}

// ReadFields gives an empty string for a field that is missing.
func (s *Store) ReadFields(ctx context.Context, key string, fields []string) ([]string, error) {
	if len(fields) == 0 {
		return nil, nil
	}
	held, err := s.client.HMGet(ctx, key, fields...).Result()
	texts := make([]string, len(fields))
	for i, value := range held {
		texts[i], _ = value.(string)
	}
	return texts, err
}

// ReadField is ReadFields for one.
func (s *Store) ReadField(ctx context.Context, key, field string) (string, error) {
	texts, err := s.ReadFields(ctx, key, []string{field})
	return texts[0], err
}

// PendingLists names the lists that hold events which are not yet on the boards.
func (sh *Shard) PendingLists(ctx context.Context) ([]string, error) {
	return sh.Store.client.HKeys(ctx, sh.Keys.PendingLists()).Result()
}

// ScoredPositions is Positions, with each offset taken back to before the events that are still pending.
func (s *Store) ScoredPositions(ctx context.Context, partitions []ranking.Partition) (Positions, error) {
	positions, err := s.Positions(ctx, partitions)
	if err != nil {
		return nil, err
	}
	return positions, s.EachShard(ctx, func(ctx context.Context, shard *Shard) error {
		lists, err := shard.PendingLists(ctx)
		for _, shards := range positions {
			if position := &shards[shard.Number]; slices.Contains(lists, position.Pending.List) {
				position.Offset = min(position.Offset, position.Pending.From)
			}
		}
		return err
	})
}

// Move sets the partitions in to, provided that they are still as in from, and
// otherwise returns ErrRewound. If the move passes over records, completeFrom
// is when they ended, and no board claims to be complete from earlier.
func (s *Store) Move(ctx context.Context, from, to Positions, completeFrom time.Time) error {
	return s.EachShard(ctx, func(ctx context.Context, shard *Shard) error {
		moves := slices.DeleteFunc(shard.moves(from, to), func(move FieldChange) bool { return move.From == move.To })
		if len(moves) == 0 {
			return nil
		}
		return shard.UntilSettled(ctx, func(current *View) error {
			if current.Version == "" {
				return ErrNoState
			}
			_, err := shard.Swap(ctx, current, Change{Moves: moves, Edit: func(state *State) {
				for _, board := range state.Boards {
					board.CompleteFrom = latest(board.CompleteFrom, completeFrom)
				}
			}})
			if errors.Is(err, ErrOvertaken) {
				return shard.unlessOvertaken(ctx, current, ErrRewound)
			}
			return err
		})
	})
}

func (sh *Shard) moves(from, to Positions) []FieldChange {
	moves := make([]FieldChange, 0, len(to))
	for _, partition := range to.Partitions() {
		moves = append(moves, FieldChange{
			Field: PositionField(partition), From: from[partition][sh.Number].Encode(), To: to[partition][sh.Number].Encode(),
		})
	}
	return moves
}
