package query

import (
	"context"
	"fmt"
	"slices"
)

// Top reads limit rows of a board, after skipping offset.
func (s *Reader) Top(ctx context.Context, query Query, offset, limit int) (Page, error) {
	r, err := s.readingOf(query)
	if err != nil {
		return Page{}, err
	}
	if err := checkSize("limit", limit, 1, MaxPageSize); err != nil {
		return Page{}, err
	}
	if err := checkSize("offset", offset, 0, maxOffset); err != nil {
		return Page{}, err
	}
	// The rows come from one call to each shard. Writes can move a deep page
	// between the search for it and that call, and then a wider margin is read.
	for _, margin := range []int{16, 256, 1024, 2048, 2048, 2048} {
		starts, short, err := r.approach(ctx, offset)
		if err != nil {
			return Page{}, err
		}
		if len(r.keys) == 1 || short == offset {
			margin = 0
		}
		excerpts, err := readParts(r, func(part int) (excerpt, error) {
			start := max(0, starts[part]-margin)
			return r.readRange(ctx, part, start, starts[part]-start+short+limit+margin)
		})
		if err != nil {
			return Page{}, err
		}
		if rows, ok := r.merge(excerpts, offset, offset+limit); ok {
			heading, err := r.heading(totalOf(excerpts))
			return Page{Heading: heading, Entries: rows}, err
		}
	}
	return Page{}, fmt.Errorf("board %s changes too fast around rank %d to merge its shards: ask again", r.board.Name, offset+1)
}

// approach finds how many entries of each part are surely ahead of a position of
// the whole board, and by how few they fall short of it. Each round samples the
// parts and cuts the distance to a sixteenth, however the members are spread.
func (r *reading) approach(ctx context.Context, position int) (starts []int, short int, err error) {
	const stridesPerPart = 16
	parts := len(r.keys)
	if parts == 1 {
		return []int{position}, 0, nil
	}
	type sample struct {
		scored
		part int
	}
	starts, short = make([]int, parts), position
	for short > max(128, stridesPerPart*parts) {
		stride := short / (stridesPerPart * parts)
		// Up to a stride of each other part may lie unseen ahead of the last sample taken.
		strides := short/stride - (parts - 1)
		sampled, err := readParts(r, func(part int) ([]scored, error) {
			return r.readSamples(ctx, part, starts[part], stride, strides)
		})
		if err != nil {
			return nil, 0, err
		}
		var samples []sample
		for part, entries := range sampled {
			for _, entry := range entries {
				samples = append(samples, sample{entry, part})
			}
		}
		if len(samples) < strides {
			// The board ends before the position.
			return starts, 0, nil
		}
		slices.SortFunc(samples, func(a, b sample) int { return r.compare(a.scored, b.scored) })
		for _, taken := range samples[:strides] {
			starts[taken.part] += stride
		}
		short -= strides * stride
	}
	return starts, short, nil
}
