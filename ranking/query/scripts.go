package query

import (
	"context"
	"fmt"
	"strconv"

	"golang.org/x/sync/errgroup"

	"rollrank/lua"
)

// readParts reads every part of a reading at the same time.
func readParts[T any](r *reading, read func(part int) (T, error)) ([]T, error) {
	results := make([]T, len(r.keys))
	var others errgroup.Group
	for part := 1; part < len(results); part++ {
		others.Go(func() (err error) {
			results[part], err = read(part)
			return err
		})
	}
	var err error
	results[0], err = read(0)
	if othersErr := others.Wait(); err == nil {
		err = othersErr
	}
	return results, err
}

// eval returns a reply whose shape the script's header promises.
func (r *reading) eval(ctx context.Context, script lua.Script, part int, args ...any) ([]any, error) {
	reply, err := r.store.Call(ctx, script, r.keys[part:part+1], args...).Slice()
	return reply, r.readFailure(part, err)
}

func (r *reading) readFailure(part int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("read %.200q from Redis: %w", r.keys[part], err)
}

func (r *reading) readRange(ctx context.Context, part, start, count int) (excerpt, error) {
	reply, err := r.eval(ctx, lua.ReadRange, part, string(r.board.Order), start, count)
	return excerptOf(reply), err
}

func (r *reading) readSamples(ctx context.Context, part, start, stride, count int) ([]scored, error) {
	reply, err := r.eval(ctx, lua.ReadSamples, part, string(r.board.Order), start, stride, count)
	return entriesOf(reply), err
}

// place is where one member stands, or would stand, in one part.
type place struct {
	// own is the member's entry, if the part has it.
	own           *scored
	ahead, better int
}

// placement is a reply of read_places.lua.
type placement struct {
	total        int
	places       []place
	surroundings excerpt
	// nextBetter has no member.
	nextBetter *scored
}

// readPlaces places members by the scores that they have in the part, and then guests by the scores given.
func (r *reading) readPlaces(ctx context.Context, part, reach int, members []string, guests []scored) (placement, error) {
	args := []any{string(r.board.Order), reach}
	for _, member := range members {
		args = append(args, member, "")
	}
	for _, guest := range guests {
		args = append(args, guest.member, guest.score)
	}
	reply, err := r.eval(ctx, lua.ReadPlaces, part, args...)
	if err != nil {
		return placement{}, err
	}
	result := placement{total: countOf(reply[0]), surroundings: excerptOf(reply[2].([]any)), nextBetter: entryOrNil("", reply[3])}
	for i, item := range reply[1].([]any) {
		fields := item.([]any)
		own := entryOrNil(args[2+2*i].(string), fields[0])
		result.places = append(result.places, place{own: own, ahead: countOf(fields[1]), better: countOf(fields[2])})
	}
	return result, nil
}

// sizeAndRunID is a reply of read_size.lua.
type sizeAndRunID struct {
	total  int
	server string
}

func (r *reading) readSizes(ctx context.Context) ([]sizeAndRunID, error) {
	return readParts(r, func(part int) (sizeAndRunID, error) {
		reply, err := r.eval(ctx, lua.ReadSize, part)
		if err != nil {
			return sizeAndRunID{}, err
		}
		return sizeAndRunID{total: countOf(reply[0]), server: reply[1].(string)}, nil
	})
}

func excerptOf(reply []any) excerpt {
	if len(reply) == 0 {
		return excerpt{}
	}
	return excerpt{total: countOf(reply[0]), start: countOf(reply[1]), better: countOf(reply[2]), entries: entriesOf(reply[3].([]any))}
}

func entriesOf(reply []any) []scored {
	entries := make([]scored, len(reply)/2)
	for i := range entries {
		entries[i] = entryOf(reply[2*i].(string), reply[2*i+1].(string))
	}
	return entries
}

func entryOf(member, score string) scored {
	// Redis prints a score so that it parses back to the same double.
	value, _ := strconv.ParseFloat(score, 64)
	return scored{member: member, score: value}
}

func entryOrNil(member string, score any) *scored {
	if score == "" {
		return nil
	}
	return new(entryOf(member, score.(string)))
}

func countOf(reply any) int { return int(reply.(int64)) }
