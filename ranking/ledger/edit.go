package ledger

import (
	"cmp"
	"crypto/rand"
	"math"
	"slices"
)

// Call is the keys and arguments of a script call, which an Edit adds its own to.
type Call struct {
	Keys      []string
	Arguments []any
}

// Edit is a change of a ledger, in the form that lua/shared_ledger.lua describes.
type Edit struct {
	Source       string  `json:"source"`
	LeastBuckets int64   `json:"leastBuckets"`
	MostBuckets  int64   `json:"mostBuckets"`
	Buckets      int64   `json:"buckets,omitempty"`
	IDs          int     `json:"ids"`
	Guards       []int64 `json:"guards"`
	Writes       []int64 `json:"writes"`
	Overflows    []int64 `json:"overflows"`
	Pages        []int64 `json:"pages"`

	ledger *Ledger
	call   *Call
	token  [slotBytes]byte
	// pageKeys and overflowKeys have the numbers of the keys in the call, by the page's first bucket.
	pageKeys, overflowKeys map[int64]int64
}

func (l *Ledger) newEdit(call *Call) *Edit {
	edit := &Edit{
		Source: l.source, MostBuckets: math.MaxUint32, Guards: []int64{}, Writes: []int64{}, Overflows: []int64{}, Pages: []int64{},
		ledger: l, call: call, pageKeys: map[int64]int64{}, overflowKeys: map[int64]int64{},
	}
	_, _ = rand.Read(edit.token[:tokenBytes]) // It never fails.
	return edit
}

// Applied updates the ledger's size, once a script has taken the Edit.
func (e *Edit) Applied() {
	size := &e.ledger.Size
	size.IDs, size.Buckets = size.IDs+int64(e.IDs), cmp.Or(e.Buckets, size.Buckets)
}

// locate adds a bucket's page, or the page's overflow, to the call.
func (e *Edit) locate(bucket int64, overflow bool) (key, offset int64) {
	first, _ := pageOf(bucket)
	keys := e.pageKeys
	if overflow {
		keys = e.overflowKeys
	}
	if keys[first] == 0 {
		name, overflowName := e.ledger.keys.LedgerPage(e.Source, first)
		if overflow {
			name = overflowName
		}
		e.call.Keys = append(e.call.Keys, name)
		keys[first] = int64(len(e.call.Keys))
	}
	return keys[first], (bucket - first) * bucketBytes
}

func (e *Edit) argument(value any) int64 {
	e.call.Arguments = append(e.call.Arguments, value)
	return int64(len(e.call.Arguments))
}

// guard has the Edit turned down unless a bucket is still in use, and as it was read.
func (e *Edit) guard(read *bucket) {
	key, offset := e.locate(read.number, false)
	e.Guards = append(e.Guards, key, offset+int64(len(read.entries)), e.argument(read.token))
	e.LeastBuckets, e.MostBuckets = max(e.LeastBuckets, read.number/2+1), min(e.MostBuckets, read.number)
}

// write gives a bucket these entries after its first kept bytes, then the token,
// and then zeros up to at least its first cleared bytes.
func (e *Edit) write(bucket int64, kept int, entries []byte, cleared int) {
	fitting := min(len(entries), entriesBytes-kept)
	slots := make([]byte, max(fitting+slotBytes, cleared-kept))
	copy(slots[copy(slots, entries[:fitting]):], e.token[:])
	key, offset := e.locate(bucket, false)
	e.Writes = append(e.Writes, key, offset+int64(kept), e.argument(slots))
	if kept+fitting == entriesBytes {
		e.setOverflow(bucket, slices.Concat(e.token[:tokenBytes], entries[fitting:]))
	}
}

// setOverflow removes the bucket's field if given nothing.
func (e *Edit) setOverflow(bucket int64, value []byte) {
	key, _ := e.locate(bucket, true)
	e.Overflows = append(e.Overflows, key, bucket, e.argument(value))
}

// take guards a bucket that the Edit replaces or leaves unused, and returns all of its entries.
func (e *Edit) take(read *bucket) string {
	if e.guard(read); len(read.entries) == entriesBytes {
		e.setOverflow(read.number, nil)
	}
	return read.entries + read.overflow
}
