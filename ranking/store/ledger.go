package store

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/bits"
	"strconv"

	"rollrank/lua"
	"rollrank/ranking"
)

// The layout of a ledger, which lua/shared_ledger.lua has too. A page fills one of
// the allocator's sizes: 128 KiB while the ledger is small, and then 2 MiB.
const (
	firstBuckets   = 256
	smallPage      = 682
	largePage      = 10912
	firstLargePage = 16 * largePage
)

// A ledger grows above mostPerBucket IDs to a bucket, and shrinks below leastPerBucket.
// Fuller buckets save memory, but more of their IDs overflow, which is slower.
const (
	mostPerBucket    = 11
	leastPerBucket   = 9
	bucketsPerResize = 256
)

// LedgerSize is how much one source's ledger holds on one shard.
type LedgerSize struct {
	IDs int64
	// Buckets is 0 until the ledger is created.
	Buckets int64
}

// TooSmall reports whether the ledger has to be created or to grow.
func (s LedgerSize) TooSmall() bool { return s.Buckets == 0 || s.IDs > mostPerBucket*s.Buckets }

// TooLarge reports whether the ledger has memory to give back.
func (s LedgerSize) TooLarge() bool {
	return s.Buckets > firstBuckets && s.IDs < leastPerBucket*s.Buckets
}

// LedgerSize reads the size of a source's ledger.
func (sh *Shard) LedgerSize(ctx context.Context, source string) (size LedgerSize, err error) {
	held, err := sh.Store.ReadFields(ctx, sh.Keys.State(), []string{"ids:" + source, "buckets:" + source})
	size.IDs, _ = strconv.ParseInt(held[0], 10, 64)
	size.Buckets, _ = strconv.ParseInt(held[1], 10, 64)
	return size, err
}

// pageOf gives the buckets of a bucket's page, from first up to end.
func pageOf(bucket int64) (first, end int64) {
	if bucket < firstLargePage {
		first = bucket / smallPage * smallPage
		return first, first + smallPage
	}
	first = bucket / largePage * largePage
	return first, first + largePage
}

// addressOf skews a fingerprint so that low addresses are twice as dense as high
// ones. The next bucket to split is then always among the fullest, and the ledger
// takes the same memory for each ID at every size.
func addressOf(id ranking.Fingerprint) uint32 {
	uniform := uint64(binary.BigEndian.Uint32(id[:]))
	return uint32((2*uniform + uniform*uniform>>32) / 3)
}

// bucketOf is the one prefix of an address, behind a leading 1, that is from buckets to 2×buckets − 1.
func bucketOf(address uint32, buckets int64) int64 {
	marked, shift := 1<<32|int64(address), 33-bits.Len64(uint64(buckets))
	if marked>>shift < buckets {
		shift--
	}
	return marked >> shift
}

// LedgerPlan describes a ledger to a script, as lua/shared_ledger.lua and lua/shared_probe.lua say.
type LedgerPlan struct {
	Source     string       `json:"source"`
	Pages      []int64      `json:"pages"`
	Planned    int64        `json:"planned"`
	Slack      int64        `json:"slack"`
	Generation int          `json:"generation"`
	Filters    []filterPlan `json:"filters"`

	keyspace ranking.Keyspace
	keys     *[]string
	declared map[int64]bool
}

type filterPlan struct {
	Group int `json:"group"`
	Bit   int `json:"bit"`
	Since int `json:"since"`
}

// PlanLedger starts a plan that appends the keys of its pages to keys.
func (sh *Shard) PlanLedger(keys *[]string, source string) *LedgerPlan {
	return &LedgerPlan{Source: source, Filters: []filterPlan{}, keyspace: sh.Keys, keys: keys, declared: map[int64]bool{}}
}

// Declare adds a bucket's page to the call.
func (p *LedgerPlan) Declare(bucket int64) {
	if first, _ := pageOf(bucket); !p.declared[first] {
		page, overflow := p.keyspace.LedgerPage(p.Source, first)
		p.declared[first], p.Pages = true, append(p.Pages, first, int64(len(*p.keys)+1))
		*p.keys = append(*p.keys, page, overflow)
	}
}

// PlanProbes is PlanLedger for a call that probes. It stays good while the ledger grows a little.
func (sh *Shard) PlanProbes(keys *[]string, source string, listed *SourceState, size LedgerSize) *LedgerPlan {
	p := sh.PlanLedger(keys, source)
	p.Planned, p.Generation = max(size.Buckets, firstBuckets), listed.Generation
	p.Slack = min(max(p.Planned/32, 4*bucketsPerResize), 32*bucketsPerResize, p.Planned)
	for bucket := 2 * p.Planned; bucket < 2*(p.Planned+p.Slack); _, bucket = pageOf(bucket) {
		p.Declare(bucket)
	}
	for _, filter := range listed.Filters {
		p.Filters = append(p.Filters, filterPlan{Group: filter.Group(), Bit: int(filter.Bit()), Since: filter.Since})
	}
	return p
}

// ProbeBytes is the length of a probe.
const ProbeBytes = 13

// AppendProbe appends a probe of an ID, for the filters of a group whose bits are in wanted.
func (p *LedgerPlan) AppendProbe(probes []byte, id ranking.Fingerprint, group int, wanted byte) []byte {
	if group > 0 {
		id = ranking.FingerprintOf(append(id[:], byte(group)))
	}
	address := addressOf(id)
	p.Declare(bucketOf(address, p.Planned))
	return append(binary.BigEndian.AppendUint32(append(probes, byte(group), wanted), address), id[4:11]...)
}

// GrowLedger creates a ledger, or adds buckets until it has enough. size is its last known one.
func (sh *Shard) GrowLedger(ctx context.Context, current *View, source string, size LedgerSize) (_ LedgerSize, err error) {
	for err == nil && size.TooSmall() {
		buckets := int64(firstBuckets)
		if from := size.Buckets; from > 0 {
			_, lowEnd := pageOf(from)
			_, highEnd := pageOf(2 * from)
			buckets = min(from+bucketsPerResize, lowEnd, highEnd/2)
		}
		size, err = sh.resizeLedger(ctx, current, source, size, buckets)
	}
	return size, err
}

// ShrinkLedger is the opposite of GrowLedger.
func (sh *Shard) ShrinkLedger(ctx context.Context, current *View, source string, size LedgerSize) (err error) {
	for err == nil && size.TooLarge() {
		lowStart, _ := pageOf(size.Buckets - 1)
		highStart, _ := pageOf(2*size.Buckets - 1)
		size, err = sh.resizeLedger(ctx, current, source, size, max(size.Buckets-bucketsPerResize, lowStart, highStart/2, firstBuckets))
	}
	return err
}

// resizeLedger needs the buckets that it splits or joins to be on one page, and their halves too.
func (sh *Shard) resizeLedger(ctx context.Context, current *View, source string, size LedgerSize, buckets int64) (LedgerSize, error) {
	keys := []string{sh.Keys.State()}
	plan := sh.PlanLedger(&keys, source)
	lowest := min(size.Buckets, buckets)
	plan.Declare(lowest)
	plan.Declare(2 * lowest)
	reply, err := sh.Store.Call(ctx, lua.ResizeLedger, keys, current.Version, ToJSON(plan), size.Buckets, buckets).Int64Slice()
	if err != nil {
		return size, fmt.Errorf("resize the ledger of %s: %w", source, OrOvertaken(err))
	}
	return LedgerSize{IDs: reply[0], Buckets: reply[1]}, nil
}
