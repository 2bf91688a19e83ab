package ranking

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
)

// Keyspace names every key of one shard. The names are the stored format.
type Keyspace struct {
	// tag is the Cluster hash tag with its colon, and empty outside Cluster.
	tag string
	// own starts every key that is not a board.
	own string
}

// Keyspaces has one Keyspace for each shard. A Cluster needs them tagged.
func Keyspaces(namespace string, shards int, tagged bool) []Keyspace {
	spaces := make([]Keyspace, max(shards, 1))
	for i := range spaces {
		if tagged {
			spaces[i].tag = fmt.Sprintf("{%s:%d}:", namespace, i)
		}
		spaces[i].own = spaces[i].tag + namespace + ":"
	}
	return spaces
}

// Tag starts every key of the shard.
func (k Keyspace) Tag() string { return k.tag }

// OwnPrefix starts every key of the shard that is not a board.
func (k Keyspace) OwnPrefix() string { return k.own }

// ShardOf says which of several shards holds a member's score: its scope's on a
// scoped board, and otherwise its own.
func ShardOf(scope, member []byte, shards int) int {
	if shards == 1 {
		return 0
	}
	if len(scope) == 0 {
		scope = member
	}
	return int(xxh3.Hash(scope) % uint64(shards))
}

// Board is the sorted set that clients read.
func (k Keyspace) Board(board *Board, scope string, period Period) string {
	return k.tag + setName(board.Name, scope, board.Label(period))
}

func setName(board, scope, label string) string {
	if scope == "" {
		return board + ":" + label
	}
	return board + ":" + scope + ":" + label
}

// State is the hash that describes the deployment.
func (k Keyspace) State() string { return k.own + "state" }

// Positions is the hash that says how far each partition has been counted.
func (k Keyspace) Positions() string { return k.own + "positions" }

// LedgerPage is the string that holds a source's event IDs from a bucket on, and the hash for those that do not fit.
func (k Keyspace) LedgerPage(source string, firstBucket int64) (page, overflow string) {
	page = k.own + "ledger:" + source + ":" + strconv.FormatInt(firstBucket, 10)
	return page, page + ":overflow"
}

// StreakHashes is how many hashes a source's streaks are spread over, so that none is a huge key.
const StreakHashes = 64

// StreakHashOf says which of them holds a streak.
func StreakHashOf(streak Fingerprint) int { return int(streak[0]) % StreakHashes }

// Streaks holds the highest count of some of a source's streaks.
func (k Keyspace) Streaks(source string, hash int) string {
	return k.own + "streaks:" + source + ":" + strconv.Itoa(hash)
}

// PendingLists is the hash that names the pending lists, and says how far each has been scored.
func (k Keyspace) PendingLists() string { return k.own + "pending" }

// PendingList holds events whose IDs are recorded and whose scores are still to be written.
func (k Keyspace) PendingList(name string) string { return k.own + "pending:" + name }

// Index lists a board's windows and buckets, so that nothing has to scan the keyspace.
func (k Keyspace) Index(board string) string { return k.own + "index:" + board }

// SetKind tells a window that clients read from the one-period bucket that an
// incremental board builds windows from. Buckets sort first in the index.
type SetKind byte

// The kinds.
const (
	BucketSet SetKind = 'b'
	WindowSet SetKind = 'w'
)

// SetRef identifies one window or bucket of a board.
type SetRef struct {
	Kind   SetKind
	Period Period
	Scope  string
}

const indexPeriodDigits = 7

// IndexEntry sorts by kind, then period, then scope.
func (r SetRef) IndexEntry() string {
	// Adding and cutting a leading 1 pads the number, at a fraction of the cost of Sprintf.
	return string(rune(r.Kind)) + strconv.Itoa(int(r.Period-BeforeAllPeriods) + 10_000_000)[1:] + r.Scope
}

// ParseIndexEntry is the inverse of IndexEntry.
func ParseIndexEntry(entry string) (SetRef, error) {
	const scopeAt = 1 + indexPeriodDigits
	if len(entry) >= scopeAt {
		if period, err := strconv.ParseInt(entry[1:scopeAt], 10, 32); err == nil {
			return SetRef{Kind: SetKind(entry[0]), Period: Period(period) + BeforeAllPeriods, Scope: entry[scopeAt:]}, nil
		}
	}
	return SetRef{}, fmt.Errorf("damaged index entry %q", entry)
}

// AppendSet appends a set's key and, on a timed board, that of its hash of times.
func (k Keyspace) AppendSet(keys []string, board *Board, set SetRef) []string {
	name := setName(board.Name, set.Scope, board.Label(set.Period))
	prefix, timesPrefix := k.tag, "times:"
	if set.Kind == BucketSet {
		prefix, timesPrefix = k.own+"bucket:", "bucket-times:"
	}
	keys = append(keys, prefix+name)
	if board.Timed() {
		keys = append(keys, k.own+timesPrefix+name)
	}
	return keys
}

// ParseWindow is the inverse of Board.
func (k Keyspace) ParseWindow(board *Board, key string) (SetRef, bool) {
	label, named := strings.CutPrefix(key, k.tag+board.Name+":")
	if !named {
		return SetRef{}, false
	}
	scope := ""
	if colon := strings.LastIndexByte(label, ':'); colon >= 0 {
		scope, label = label[:colon], label[colon+1:]
	}
	period, dated := board.ParseLabel(label)
	return SetRef{Kind: WindowSet, Period: period, Scope: scope}, dated && board.Scoped == (scope != "")
}
