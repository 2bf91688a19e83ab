package query

import (
	"context"
	"errors"
	"fmt"
)

const (
	exportScanCount = 1000
	exportAttempts  = 3
)

var errScanDisturbed = errors.New("members were removed from it or it moved to another Redis server")

// Export passes every row of a board to emit, in rank order.
//
// Paging by rank would lose a member who overtakes the page being read, and a
// copy in Redis would block it. So the board is scanned, which finds every
// member whatever happens to its score, and is sorted here. Each member who is
// on the board throughout comes exactly once, with a score that it had meanwhile.
func (s *Reader) Export(ctx context.Context, query Query, emit func(Row) error) (Heading, error) {
	r, err := s.readingOf(query)
	if err != nil {
		return Heading{}, err
	}
	for range exportAttempts {
		var heading Heading
		if heading, err = r.export(ctx, emit); !errors.Is(err, errScanDisturbed) {
			return heading, err
		}
	}
	return Heading{}, fmt.Errorf("board %s was scanned %d times, and each time %w: try again", r.board.Name, exportAttempts, err)
}

// export emits nothing until the scan is known to be whole.
func (r *reading) export(ctx context.Context, emit func(Row) error) (Heading, error) {
	before, err := r.readSizes(ctx)
	if err != nil {
		return Heading{}, err
	}
	expected := 0
	for _, part := range before {
		expected += part.total
	}
	sorter, err := newExportSorter(expected, membersPerPile, r.compare)
	if err != nil {
		return Heading{}, err
	}
	defer sorter.close()
	if _, err := readParts(r, func(part int) (struct{}, error) { return struct{}{}, r.scan(ctx, part, sorter) }); err != nil {
		return Heading{}, err
	}
	after, err := r.readSizes(ctx)
	if err != nil {
		return Heading{}, err
	}
	for part := range before {
		if after[part].server != before[part].server || after[part].total < before[part].total {
			return Heading{}, errScanDisturbed
		}
	}
	total, err := sorter.sort()
	if err != nil {
		return Heading{}, err
	}
	if total < expected {
		return Heading{}, errScanDisturbed
	}
	heading, err := r.heading(total)
	if err != nil {
		return Heading{}, err
	}
	ranks := numbering{reading: r}
	return heading, sorter.each(func(entry scored) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return emit(ranks.next(entry))
	})
}

func (r *reading) scan(ctx context.Context, part int, sorter *exportSorter) error {
	var entries []scored
	for cursor := uint64(0); ; {
		pairs, next, err := r.store.Client().ZScan(ctx, r.keys[part], cursor, "", exportScanCount).Result()
		if err != nil {
			return r.readFailure(part, err)
		}
		entries = entries[:0]
		for i := 0; i < len(pairs); i += 2 {
			entries = append(entries, entryOf(pairs[i], pairs[i+1]))
		}
		if err := sorter.add(entries); err != nil || next == 0 {
			return err
		}
		cursor = next
	}
}
