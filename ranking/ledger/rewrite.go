package ledger

import (
	"context"
	"errors"
)

// mostBucketsPerStep keeps a step of resizing or forgetting as short as a call of counting.
const mostBucketsPerStep = 128

func (l *Ledger) readRange(ctx context.Context, first, end int64) ([]bucket, error) {
	numbers := make([]int64, end-first)
	for i := range numbers {
		numbers[i] = first + int64(i)
	}
	return l.read(ctx, numbers)
}

// Grow creates the ledger, or splits some of its buckets.
func (l *Ledger) Grow(ctx context.Context, call *Call, step int64) (*Edit, error) {
	from := l.Size.Buckets
	if from == 0 {
		edit := l.newEdit(call)
		for number := range int64(firstBuckets) {
			edit.write(firstBuckets+number, 0, nil, 0)
		}
		edit.resize(from, firstBuckets)
		return edit, nil
	}
	buckets, err := l.readRange(ctx, from, from+step)
	if err != nil {
		return nil, err
	}
	edit := l.newEdit(call)
	var halves [2][]byte
	for i := range buckets {
		number := buckets[i].number
		halves[0], halves[1] = halves[0][:0], halves[1][:0]
		for entries := edit.take(&buckets[i]); entries != ""; entries = entries[slotBytes:] {
			half := &halves[halfOf(number, entries)%2]
			*half = append(*half, entries[:slotBytes]...)
		}
		edit.replace(2*number, halves[0])
		edit.replace(2*number+1, halves[1])
	}
	edit.resize(from, from+step)
	return edit, nil
}

// Shrink joins some of the buckets of a ledger that HasSpareRoom.
func (l *Ledger) Shrink(ctx context.Context, call *Call, step int64) (*Edit, error) {
	from := l.Size.Buckets
	to := max(from-step, l.Size.snugBuckets())
	halves, err := l.readRange(ctx, 2*to, 2*from)
	if err != nil {
		return nil, err
	}
	edit := l.newEdit(call)
	for i := 0; i < len(halves); i += 2 {
		edit.replace(halves[i].number/2, []byte(edit.take(&halves[i])+edit.take(&halves[i+1])))
	}
	edit.resize(from, to)
	return edit, nil
}

// replace fills a bucket that comes into use. It clears the rest, where a token from its last use may be.
func (e *Edit) replace(bucket int64, entries []byte) { e.write(bucket, 0, entries, bucketBytes) }

// resize lists each page that the Edit touches, with the length that it has before and after.
func (e *Edit) resize(from, to int64) {
	e.LeastBuckets, e.MostBuckets, e.Buckets = from, from, to
	lengthAt := func(buckets, first int64) int64 {
		if _, end := pageOf(first); (Size{Buckets: buckets}).usesPage(first) {
			return (end - first) * bucketBytes
		}
		return 0
	}
	for first, key := range e.pageKeys {
		e.Pages = append(e.Pages, key, lengthAt(from, first), lengthAt(to, first))
	}
}

// Forget takes the entries that are more than oldestAge generations old out of
// some buckets from first on. next is where to go on, and 0 at the end.
func (l *Ledger) Forget(ctx context.Context, call *Call, first, step int64, generation, oldestAge int) (edit *Edit, next int64, err error) {
	size := l.Size
	first = min(max(first, size.Buckets), 2*size.Buckets)
	next = min(first+step, 2*size.Buckets)
	buckets, err := l.readRange(ctx, first, next)
	if err != nil {
		return nil, 0, err
	}
	edit = l.newEdit(call)
	var kept []byte
	for i := range buckets {
		held := &buckets[i]
		kept = kept[:0]
		for entries := held.entries + held.overflow; entries != ""; entries = entries[slotBytes:] {
			if int(byte(generation)-entries[idBytes]) <= oldestAge {
				kept = append(kept, entries[:slotBytes]...)
			}
		}
		if forgotten := len(held.entries) + len(held.overflow) - len(kept); forgotten > 0 {
			edit.take(held)
			edit.write(held.number, 0, kept, len(held.entries)+slotBytes)
			edit.IDs -= forgotten / slotBytes
		}
	}
	// At any other size, the buckets between these and the last step's, or after these, may be in use.
	edit.LeastBuckets, edit.MostBuckets = size.Buckets, size.Buckets
	if next == 2*size.Buckets {
		next = 0
	}
	return edit, next, nil
}

// InSteps makes steps for as long as more are wanted. One that conflicts with another
// instance's writes is made again with fewer buckets, until it gets through between them.
func (l *Ledger) InSteps(ctx context.Context, wanted func() bool, makeStep func(buckets int64) error) error {
	for step := int64(mostBucketsPerStep); wanted(); {
		err := makeStep(step)
		if errors.Is(err, ErrConflict) {
			step, err = max(step/2, 1), l.LoadSize(ctx)
		} else {
			step = min(2*step, mostBucketsPerStep)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
