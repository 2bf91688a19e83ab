package ledger

import (
	"context"
	"slices"

	"rollrank/ranking"
)

// Lookup is the buckets of some IDs, to search and to add to.
type Lookup struct {
	ledger  *Ledger
	buckets []bucket
	// ids are as given, and bucketOf has the place of each one's bucket.
	ids      []ranking.Fingerprint
	bucketOf []int32
}

// Look reads the buckets of some IDs. The nearer their order is to that of their
// bytes, and the more of them there are, the less each costs.
func (l *Ledger) Look(ctx context.Context, ids []ranking.Fingerprint) (*Lookup, error) {
	const placeBits = 24
	byBucket := make([]int64, len(ids))
	for i, id := range ids {
		byBucket[i] = l.Size.BucketOf(id)<<placeBits | int64(i)
	}
	slices.Sort(byBucket)
	lookup := &Lookup{ledger: l, ids: ids, bucketOf: make([]int32, len(ids))}
	var numbers []int64
	for _, packed := range byBucket {
		if number := packed >> placeBits; len(numbers) == 0 || numbers[len(numbers)-1] != number {
			numbers = append(numbers, number)
		}
		lookup.bucketOf[packed&(1<<placeBits-1)] = int32(len(numbers) - 1)
	}
	var err error
	lookup.buckets, err = l.read(ctx, numbers)
	return lookup, err
}

// Sighting is what a ledger remembers of an ID.
type Sighting struct {
	// Filters has a bit for each one that has taken the ID, and is 0 for a new ID.
	Filters byte
	// Age is how many generations ago the first one did.
	Age int
}

// Find looks for the ID at a place, also among those added since Look.
func (l *Lookup) Find(place, generation int) (seen Sighting) {
	held, id := &l.buckets[l.bucketOf[place]], storedID(l.ids[place])
	find(&seen, held.entries, &id, generation)
	find(&seen, held.overflow, &id, generation)
	find(&seen, held.added, &id, generation)
	return seen
}

func find[Entries string | []byte](seen *Sighting, entries Entries, id *[idBytes]byte, generation int) {
	// The last byte is the one that a bucket's entries are surest to differ in.
	for last := idBytes - 1; last < len(entries); last += slotBytes {
		if entries[last] == id[idBytes-1] && string(entries[last+1-idBytes:last+1]) == string(id[:]) {
			seen.Filters, seen.Age = seen.Filters|entries[last+2], max(seen.Age, int(byte(generation)-entries[last+1]))
		}
	}
}

// Add records that some filters, at least one, take the ID at a place.
func (l *Lookup) Add(place, generation int, filters byte) {
	held, id := &l.buckets[l.bucketOf[place]], storedID(l.ids[place])
	if held.added == nil {
		held.added = make([]byte, 0, slotBytes*(2+len(l.ids)/len(l.buckets)))
	}
	held.added = append(append(held.added, id[:]...), byte(generation), filters)
}

// Edit stores what has been added. With guardAll, it also holds only if the buckets
// that were just searched are unchanged, and so still have the IDs that were found.
func (l *Lookup) Edit(call *Call, guardAll bool) *Edit {
	edit := l.ledger.newEdit(call)
	for i := range l.buckets {
		held := &l.buckets[i]
		if guardAll || len(held.added) > 0 {
			edit.guard(held)
		}
		if len(held.added) > 0 {
			entries := held.added
			if held.overflow != "" {
				entries = append([]byte(held.overflow), entries...)
			}
			edit.write(held.number, len(held.entries), entries, 0)
			edit.IDs += len(held.added) / slotBytes
		}
	}
	return edit
}
