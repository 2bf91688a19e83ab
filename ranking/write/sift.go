package write

import (
	"context"
	"encoding/binary"
	"slices"
)

// A replay needs no grouping by member and no scores, and its lookups are
// faster in the ledger's own order. A sample says whether a batch is one.
const (
	leastToSift = 10_000
	sampleSize  = 256
	// Below this share of repeats, looking the others up twice costs more than is saved.
	replayShare = 0.75
)

// sift returns the events that may be new. Its calls are links of the batch's
// chain, and the next call names their replies, so a Redis that has lost an ID
// which they found turns it down.
func (w *writer) sift(ctx context.Context, events []int32) ([]int32, error) {
	if len(events) < leastToSift {
		return events, nil
	}
	sample := make([]int32, sampleSize)
	for i := range sample {
		sample[i] = events[i*len(events)/sampleSize]
	}
	if err := w.send(ctx, sample, lookUp); err != nil {
		return nil, err
	}
	repeated := func(event int32) bool { return w.outcomes[event] == Duplicate }
	if len(slices.DeleteFunc(sample, repeated)) > (1-replayShare)*sampleSize {
		return events, nil
	}
	if err := w.send(ctx, w.part.groupByBucket(events), lookUp); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(events, repeated), nil
}

// groupByBucket brings together the events that share a bucket of the ledger.
func (p *part) groupByBucket(events []int32) []int32 {
	const groups = 1 << 12
	groupOf, next := make([]int32, len(events)), make([]int32, groups)
	for i, event := range events {
		groupOf[i] = int32(binary.LittleEndian.Uint16(p.events[event].id[:]) % groups)
		next[groupOf[i]]++
	}
	filled := int32(0)
	for group, size := range next {
		next[group], filled = filled, filled+size
	}
	return scatter(events, groupOf, next)
}
