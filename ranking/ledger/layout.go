// Package ledger is the hash table in Redis that remembers a source's event IDs.
//
// A Redis command costs far more than the bytes that it copies, so the service
// reads whole buckets and searches them itself. What it then changes is an Edit,
// which a script applies only if those buckets are still as they were read.
package ledger

import (
	"encoding/binary"
	"math/bits"

	"rollrank/ranking"
)

// This layout is stored format.
//
// A bucket has 64 slots. Its entries come first, then a slot with a token, then
// zeros. Every write gives the bucket a new random token, so the token stands for
// its contents. Entries that do not fit are in the page's overflow hash, behind a
// copy of the token.
//
// An entry is the last 3 bytes of the ID's address, 7 more bytes of its fingerprint,
// its generation modulo 256, and a bit for each filter that has taken it. That last
// byte is zero in the token's slot, and never in an entry.
const (
	slotBytes    = 12
	idBytes      = 10
	tokenBytes   = 8
	bucketBytes  = 64 * slotBytes
	entriesBytes = bucketBytes - slotBytes
)

// A page is a string of buckets. It fills one of the allocator's sizes: 128 KiB
// while the ledger is small, and then 2 MiB.
const (
	smallPage      = 170
	largePage      = 2720
	firstLargePage = 16 * largePage
)

// firstBuckets makes a bucket's number imply the first byte of its entries' addresses.
const firstBuckets = 256

// A ledger grows above mostPerBucket IDs to a bucket, and can shrink below
// leastPerBucket. Fuller buckets save memory, but more of them overflow.
const (
	mostPerBucket  = 47
	leastPerBucket = 44
)

// Size is how much a ledger holds. With n buckets, it uses those numbered from n to 2n − 1.
type Size struct {
	IDs int64
	// Buckets is 0 until the ledger is created.
	Buckets int64
}

// HasRoomFor reports whether the ledger can take more IDs without growing.
func (s Size) HasRoomFor(more int) bool {
	return s.Buckets > 0 && s.IDs+int64(more) <= mostPerBucket*s.Buckets
}

// HasSpareRoom reports whether the ledger has memory to give back.
func (s Size) HasSpareRoom() bool { return s.Buckets > s.snugBuckets() }

func (s Size) snugBuckets() int64 { return max(s.IDs/leastPerBucket, firstBuckets) }

// BucketOf is the one prefix of an ID's address, behind a leading 1, that is in use.
// So growing splits bucket n into 2n and 2n + 1, and moves nothing else.
func (s Size) BucketOf(id ranking.Fingerprint) int64 {
	marked, shift := 1<<32|int64(addressOf(id)), 33-bits.Len64(uint64(s.Buckets))
	if marked>>shift < s.Buckets {
		shift--
	}
	return marked >> shift
}

func (s Size) uses(bucket int64) bool { return s.Buckets <= bucket && bucket < 2*s.Buckets }

func (s Size) usesPage(first int64) bool {
	_, end := pageOf(first)
	return first < 2*s.Buckets && end > s.Buckets
}

// addressOf keeps the order of fingerprints, but makes low addresses twice as dense
// as high ones. The next bucket to split is then always among the fullest, and the
// ledger takes the same memory for each ID at every size.
func addressOf(id ranking.Fingerprint) uint32 {
	uniform := uint64(binary.BigEndian.Uint32(id[:]))
	return uint32((2*uniform + uniform*uniform>>32) / 3)
}

// storedID is the part of an entry that stands for the ID.
func storedID(id ranking.Fingerprint) (stored [idBytes]byte) {
	address := addressOf(id)
	stored[0], stored[1], stored[2] = byte(address>>16), byte(address>>8), byte(address)
	copy(stored[3:], id[4:])
	return stored
}

// halfOf is the bucket that an entry goes to when its own is split.
func halfOf(bucket int64, entry string) int64 {
	address := uint32(entry[0])<<16 | uint32(entry[1])<<8 | uint32(entry[2])
	return 2*bucket + int64(address>>(32-bits.Len64(uint64(bucket)))&1)
}

// pageOf gives the buckets of a bucket's page, from first up to end.
func pageOf(bucket int64) (first, end int64) {
	size := int64(largePage)
	if bucket < firstLargePage {
		size = smallPage
	}
	return bucket - bucket%size, bucket - bucket%size + size
}
