package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"rollrank/ranking"
)

// ErrConflict means that another instance changed the ledger meanwhile. Its user reads it again.
var ErrConflict = errors.New("the ledger has changed")

// Ledger is one source's on one shard. It is for one goroutine.
type Ledger struct {
	client redis.Cmdable
	keys   ranking.Keyspace
	source string
	// Size is as of the latest read or Edit.
	Size Size
}

// New knows nothing of the size until LoadSize.
func New(client redis.Cmdable, keys ranking.Keyspace, source string) *Ledger {
	return &Ledger{client: client, keys: keys, source: source}
}

// LoadSize reads the size, which is kept in the state.
func (l *Ledger) LoadSize(ctx context.Context) error { return l.noteSize(l.askSize(ctx, l.client)) }

func (l *Ledger) askSize(ctx context.Context, client redis.Cmdable) *redis.SliceCmd {
	return client.HMGet(ctx, l.keys.State(), "ids:"+l.source, "buckets:"+l.source)
}

func (l *Ledger) noteSize(reply *redis.SliceCmd) error {
	fields, err := reply.Result()
	if err == nil {
		l.Size = Size{IDs: numberOf(fields[0]), Buckets: numberOf(fields[1])}
	}
	return err
}

func numberOf(field any) int64 {
	text, _ := field.(string)
	number, _ := strconv.ParseInt(text, 10, 64)
	return number
}

// bucket is one as it was read, with what an Edit adds to it.
type bucket struct {
	number                   int64
	entries, overflow, token string
	added                    []byte
}

// longestGap is how many unwanted buckets cost less to read than another command.
const longestGap = 2

// read takes numbers in order. It returns ErrConflict, with Size reloaded, if some are no longer in use.
func (l *Ledger) read(ctx context.Context, numbers []int64) ([]bucket, error) {
	type run struct {
		page    string
		numbers []int64
		reply   *redis.StringCmd
	}
	var runs []run
	pipe := l.client.Pipeline()
	for rest := numbers; len(rest) > 0; {
		first, end := pageOf(rest[0])
		length := 1
		for length < len(rest) && rest[length] < end && rest[length]-rest[length-1] <= longestGap+1 {
			length++
		}
		page, _ := l.keys.LedgerPage(l.source, first)
		runs = append(runs, run{page, rest[:length], pipe.GetRange(ctx, page, (rest[0]-first)*bucketBytes, (rest[length-1]+1-first)*bucketBytes-1)})
		rest = rest[length:]
	}
	size := l.askSize(ctx, pipe)
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, l.failed(err)
	}
	if _ = l.noteSize(size); len(numbers) > 0 && (!l.Size.uses(numbers[0]) || !l.Size.uses(numbers[len(numbers)-1])) {
		return nil, ErrConflict
	}
	buckets := make([]bucket, 0, len(numbers))
	for _, run := range runs {
		for _, number := range run.numbers {
			block, at := run.reply.Val(), int(number-run.numbers[0])*bucketBytes
			read, whole := parseBucket(number, block[min(at, len(block)):])
			if !whole {
				return nil, damaged(run.page)
			}
			buckets = append(buckets, read)
		}
	}
	return buckets, l.readOverflow(ctx, buckets)
}

var noToken = string(make([]byte, tokenBytes))

func parseBucket(number int64, slots string) (_ bucket, whole bool) {
	if len(slots) < bucketBytes {
		return bucket{}, false
	}
	used := 0
	for used < entriesBytes && slots[used+slotBytes-1] != 0 {
		used += slotBytes
	}
	token := slots[used : used+tokenBytes]
	return bucket{number: number, entries: slots[:used], token: token}, token != noToken
}

// readOverflow is for the full buckets, each of which has a field, even with no entry in it.
func (l *Ledger) readOverflow(ctx context.Context, buckets []bucket) error {
	pipe := l.client.Pipeline()
	full := map[*bucket]*redis.StringCmd{}
	for i := range buckets {
		if read := &buckets[i]; len(read.entries) == entriesBytes {
			first, _ := pageOf(read.number)
			_, overflow := l.keys.LedgerPage(l.source, first)
			full[read] = pipe.HGet(ctx, overflow, strconv.FormatInt(read.number, 10))
		}
	}
	// Each reply has its own error.
	_, _ = pipe.Exec(ctx)
	for read, reply := range full {
		if err := reply.Err(); err != nil && !errors.Is(err, redis.Nil) {
			return l.failed(err)
		}
		var sameWrite bool
		if read.overflow, sameWrite = strings.CutPrefix(reply.Val(), read.token); !sameWrite {
			return l.explainOverflow(ctx, read)
		}
	}
	return nil
}

// explainOverflow tells a bucket that was written between two reads from one whose overflow is lost.
func (l *Ledger) explainOverflow(ctx context.Context, read *bucket) error {
	first, _ := pageOf(read.number)
	page, overflow := l.keys.LedgerPage(l.source, first)
	offset := (read.number-first)*bucketBytes + entriesBytes
	token, err := l.client.GetRange(ctx, page, offset, offset+tokenBytes-1).Result()
	if err = cmp.Or(err, l.LoadSize(ctx)); err != nil {
		return l.failed(err)
	}
	if token != read.token || !l.Size.uses(read.number) {
		return ErrConflict
	}
	return damaged(overflow)
}

func (l *Ledger) failed(err error) error {
	return fmt.Errorf("read the event IDs of source %s: %w", l.source, err)
}

func damaged(key string) error {
	return fmt.Errorf("%s has been deleted or changed, so repeated events could count again", key)
}
