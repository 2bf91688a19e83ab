package ranking

import (
	"fmt"
	"strconv"

	"github.com/zeebo/xxh3"
)

// Keyspace names every key of one shard. The names are the stored format.
type Keyspace struct {
	// tag is the Cluster hash tag with its colon, and empty outside Cluster.
	tag string
	// own starts every key that is not a board.
	own string
}

// Keyspaces has one Keyspace for each shard.
func (c RedisConfig) Keyspaces() []Keyspace {
	spaces := make([]Keyspace, max(c.Shards, 1))
	for i := range spaces {
		if c.Mode == ModeCluster {
			spaces[i].tag = fmt.Sprintf("{%s:%d}:", c.Namespace, i)
		}
		spaces[i].own = spaces[i].tag + c.Namespace + ":"
	}
	return spaces
}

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

func (k Keyspace) state() string                { return k.own + "state" }
func (k Keyspace) positions() string            { return k.own + "positions" }
func (k Keyspace) ledger(source string) string  { return k.own + "ids:" + source }
func (k Keyspace) streaks(source string) string { return k.own + "streaks:" + source }

// index lists a board's windows and buckets, so that nothing has to scan the keyspace.
func (k Keyspace) index(board string) string { return k.own + "index:" + board }

// setKind tells a window that clients read from the one-period bucket that an
// incremental board builds windows from. Buckets sort first in the index.
type setKind byte

const (
	bucketSet setKind = 'b'
	windowSet setKind = 'w'
)

// setRef identifies one window or bucket of a board.
type setRef struct {
	kind   setKind
	period Period
	scope  string
}

const indexPeriodDigits = 7

// indexEntry sorts by kind, then period, then scope.
func (r setRef) indexEntry() string {
	return fmt.Sprintf("%c%0*d%s", r.kind, indexPeriodDigits, r.period-beforeAllPeriods, r.scope)
}

func parseIndexEntry(entry string) (setRef, error) {
	const scopeAt = 1 + indexPeriodDigits
	if len(entry) >= scopeAt {
		if period, err := strconv.ParseInt(entry[1:scopeAt], 10, 32); err == nil {
			return setRef{kind: setKind(entry[0]), period: Period(period) + beforeAllPeriods, scope: entry[scopeAt:]}, nil
		}
	}
	return setRef{}, fmt.Errorf("damaged index entry %q", entry)
}

// appendSet appends a set's key and, on a timed board, that of its hash of times.
func (k Keyspace) appendSet(keys []string, board *Board, set setRef) []string {
	name := setName(board.Name, set.scope, board.Label(set.period))
	prefix, timesPrefix := k.tag, "times:"
	if set.kind == bucketSet {
		prefix, timesPrefix = k.own+"bucket:", "bucket-times:"
	}
	keys = append(keys, prefix+name)
	if board.timed() {
		keys = append(keys, k.own+timesPrefix+name)
	}
	return keys
}
