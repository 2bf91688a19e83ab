package ranking

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"
)

// Partition is one log of events.
type Partition struct {
	Topic  string
	Number int32
}

func (p Partition) String() string { return p.Topic + "/" + strconv.Itoa(int(p.Number)) }

// Compare orders partitions by topic, then number.
func (p Partition) Compare(other Partition) int {
	return cmp.Or(cmp.Compare(p.Topic, other.Topic), cmp.Compare(p.Number, other.Number))
}

func (p Partition) field() string { return "at:" + p.String() }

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
}

// NoPosition is that of a partition which Redis does not know.
var NoPosition = Position{Offset: -1}

const positionLayout = "%d %d %d %s"

func (p Position) encode() string {
	if p == NoPosition {
		return ""
	}
	return fmt.Sprintf(positionLayout, p.Offset, p.Epoch, p.First, cmp.Or(p.TopicID, "-"))
}

func decodePosition(text string) (Position, error) {
	if text == "" {
		return NoPosition, nil
	}
	var p Position
	if _, err := fmt.Sscanf(text, positionLayout, &p.Offset, &p.Epoch, &p.First, &p.TopicID); err != nil {
		return p, fmt.Errorf("damaged position %q: %w", text, err)
	}
	if p.TopicID == "-" {
		p.TopicID = ""
	}
	return p, nil
}

// Positions has each partition's Position in each shard. Shards differ after a
// crash in mid-batch, or when one of them has gone back in time. The slices are
// replaced, never changed, so a shallow copy is a snapshot.
type Positions map[Partition][]Position

// Earliest is where reading must resume so that no shard misses a record.
func (p Positions) Earliest(partition Partition) Position {
	return slices.MinFunc(p[partition], func(a, b Position) int { return cmp.Compare(a.Offset, b.Offset) })
}

// Partitions are in order.
func (p Positions) Partitions() []Partition {
	return slices.SortedFunc(maps.Keys(p), Partition.Compare)
}

// Positions reads how far partitions have been counted.
func (s *Store) Positions(ctx context.Context, partitions []Partition) (Positions, error) {
	positions := make(Positions, len(partitions))
	for _, partition := range partitions {
		positions[partition] = make([]Position, len(s.shards))
	}
	return positions, s.eachShard(ctx, func(ctx context.Context, shard *shard) error {
		held, err := shard.positions(ctx, partitions)
		for i, position := range held {
			positions[partitions[i]][shard.number] = position
		}
		return err
	})
}

func (sh *shard) positions(ctx context.Context, partitions []Partition) ([]Position, error) {
	fields := make([]string, len(partitions))
	for i, partition := range partitions {
		fields[i] = partition.field()
	}
	held, err := sh.store.readFields(ctx, sh.keys.positions(), fields)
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

// readFields gives an empty string for a field that is missing.
func (s *Store) readFields(ctx context.Context, key string, fields []string) ([]string, error) {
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

func (s *Store) readField(ctx context.Context, key, field string) (string, error) {
	texts, err := s.readFields(ctx, key, []string{field})
	return texts[0], err
}

// Verify checks that this configuration may still write, and that the
// partitions are where it left them. If not, it returns ErrNoState, ErrRefused or ErrRewound.
func (s *Store) Verify(ctx context.Context, expected Positions) error {
	partitions := expected.Partitions()
	return s.eachShard(ctx, func(ctx context.Context, shard *shard) error {
		current, err := shard.refresh(ctx)
		if err != nil {
			return err
		}
		if current.unwritable != nil {
			return current.unwritable
		}
		held, err := shard.positions(ctx, partitions)
		for i, position := range held {
			if position != expected[partitions[i]][shard.number] {
				return ErrRewound
			}
		}
		return err
	})
}

// Move sets the partitions in to, provided that they are still as in from, and
// otherwise returns ErrRewound. If the move passes over records, completeFrom
// is when they ended, and no board claims to be complete from earlier.
func (s *Store) Move(ctx context.Context, from, to Positions, completeFrom time.Time) error {
	return s.eachShard(ctx, func(ctx context.Context, shard *shard) error {
		moves := slices.DeleteFunc(shard.moves(from, to), func(move fieldChange) bool { return move.From == move.To })
		if len(moves) == 0 {
			return nil
		}
		return shard.untilSettled(ctx, func(current *view) error {
			if current.stamp == "" {
				return ErrNoState
			}
			_, err := shard.swap(ctx, current, swap{moves: moves, edit: func(state *state) {
				for _, board := range state.Boards {
					board.CompleteFrom = latest(board.CompleteFrom, completeFrom)
				}
			}})
			if errors.Is(err, errOvertaken) {
				return shard.unlessOvertaken(ctx, current, ErrRewound)
			}
			return err
		})
	})
}

func (sh *shard) moves(from, to Positions) []fieldChange {
	moves := make([]fieldChange, 0, len(to))
	for _, partition := range to.Partitions() {
		moves = append(moves, fieldChange{
			Field: partition.field(), From: from[partition][sh.number].encode(), To: to[partition][sh.number].encode(),
		})
	}
	return moves
}
