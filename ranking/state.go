package ranking

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// formatVersion covers the keys, the state, the positions and the ledger.
const formatVersion = "1"

// state is the document that one shard's writers plan from. Every change gives
// it a new random stamp, and every write names the stamp that it was planned
// from. A counter would not do: after a rollback it could repeat with another meaning.
type state struct {
	Shards int `json:"shards"`
	// Adopted says that the boards began with another consumer's scores.
	Adopted bool `json:"adopted,omitempty"`
	// Since is from when the first positions cover the topics.
	Since   time.Time               `json:"since"`
	Boards  map[string]*boardState  `json:"boards"`
	Dropped map[string]meaning      `json:"dropped,omitempty"`
	Sources map[string]*sourceState `json:"sources"`
}

type boardState struct {
	Meaning      meaning   `json:"meaning"`
	CompleteFrom time.Time `json:"complete_from"`
	// Swept is the newest period that is removed, or about to be.
	Swept Period `json:"swept"`
	// Opened is the newest window that writers write to.
	Opened Period `json:"opened"`
	// Built is the newest window that is whole.
	Built Period `json:"built"`
	// LastToBuild ends the building after a change from incremental to fanout.
	LastToBuild Period `json:"last_to_build,omitempty"`
}

type sourceState struct {
	Topics []string `json:"topics"`
	// Generation numbers the IDs being counted now, since OpenedAt.
	Generation int       `json:"generation"`
	OpenedAt   time.Time `json:"opened_at"`
	// Closed has the earlier generations that are still remembered, oldest first.
	Closed []generation `json:"closed,omitempty"`
	// Purged is the oldest generation that may still take up memory.
	Purged int `json:"purged"`
	// Horizon is the latest event time that is forgotten, in microseconds, or -1.
	Horizon int64 `json:"horizon"`
}

// view is a state as this process's configuration sees it. It never changes.
type view struct {
	// stamp is empty if there is no state.
	stamp string
	state *state
	// boards follows Options.Boards, with nil for one that is not listed as configured.
	boards []*boardState
	// sources follows Options.Sources, with nil for one that is not listed.
	sources []*sourceState
	// unwritable is why this configuration may not write.
	unwritable error
}

func (s *Store) newView(stamp string, state *state) *view {
	v := &view{stamp: stamp, state: state}
	for i := range s.options.Boards {
		board := &s.options.Boards[i]
		listed := state.Boards[board.Name]
		if listed != nil && listed.Meaning != meaningOf(board) {
			listed = nil
		}
		v.boards = append(v.boards, listed)
	}
	for _, source := range s.options.Sources {
		v.sources = append(v.sources, state.Sources[source.Name])
	}
	v.unwritable = s.checkWritable(v)
	return v
}

// Refresh reloads Redis's clock, and the state of each shard where it has changed.
func (s *Store) Refresh(ctx context.Context) error {
	return s.eachShard(ctx, func(ctx context.Context, shard *shard) error {
		_, err := shard.refresh(ctx)
		return err
	})
}

func (sh *shard) refresh(ctx context.Context) (*view, error) {
	known := sh.view.Load()
	reply, err := sh.store.call(ctx, loadState, []string{sh.keys.state()}, known.stamp).StringSlice()
	if err != nil {
		return nil, fmt.Errorf("load the state from Redis: %w", err)
	}
	stamp, format, document := reply[2], reply[3], reply[4]
	if sh.number == 0 {
		seconds, _ := strconv.ParseInt(reply[0], 10, 64)
		micros, _ := strconv.ParseInt(reply[1], 10, 64)
		sh.store.clock.Store(&clockReading{redis: time.Unix(seconds, micros*1000), local: time.Now()})
	}
	if stamp == known.stamp {
		return known, nil
	}
	// After a wipe, this process alone remembers which boards not to bring back.
	loaded := &state{Dropped: known.state.Dropped}
	if stamp != "" {
		if format != formatVersion {
			return nil, fmt.Errorf("%w: Redis holds format %q and this rollrank reads format %s: upgrade it", ErrRefused, format, formatVersion)
		}
		loaded = &state{}
		if err := json.Unmarshal([]byte(document), loaded); err != nil {
			return nil, fmt.Errorf("%w: %s is damaged: %w", ErrRefused, sh.keys.state(), err)
		}
	}
	fresh := sh.store.newView(stamp, loaded)
	sh.view.Store(fresh)
	return fresh, nil
}

// errOvertaken means that another instance, or a rollback, changed what a call was planned from.
var errOvertaken = errors.New("the state has changed")

// fieldChange is one compare-and-set on a hash field. A missing field reads as empty.
type fieldChange struct {
	Field string `json:"field"`
	From  string `json:"from"`
	To    string `json:"to"`
}

// swap is a change of state that holds only if nothing else has changed.
type swap struct {
	edit  func(*state)
	moves []fieldChange
	// spent are fields of the state's hash that must be as given, and are then removed.
	spent []fieldChange
	// reached are positions that must not have gone back since they were read.
	reached []leastOffset
}

type leastOffset struct {
	Field  string `json:"field"`
	Offset int64  `json:"offset"`
}

func (sh *shard) swap(ctx context.Context, from *view, change swap) (*view, error) {
	var next state
	if err := json.Unmarshal(toJSON(from.state), &next); err != nil {
		return nil, err
	}
	change.edit(&next)
	stamp := rand.Text()
	err := sh.store.call(ctx, swapState, []string{sh.keys.state(), sh.keys.positions()},
		from.stamp, stamp, formatVersion, toJSON(&next),
		toJSON(orEmpty(change.moves)), toJSON(orEmpty(change.spent)), toJSON(orEmpty(change.reached))).Err()
	if err != nil {
		return nil, orOvertaken(err)
	}
	swapped := sh.store.newView(stamp, &next)
	sh.view.Store(swapped)
	return swapped, nil
}

// orOvertaken names the nil with which a script turns down a stale call.
func orOvertaken(err error) error {
	if errors.Is(err, redis.Nil) {
		return errOvertaken
	}
	return err
}

// untilSettled plans again from a fresh state for as long as others change it first.
func (sh *shard) untilSettled(ctx context.Context, attempt func(*view) error) error {
	for {
		current, err := sh.refresh(ctx)
		if err == nil {
			err = attempt(current)
		}
		if !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

// toJSON is for this package's own types, which always encode.
func toJSON[T any](value T) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

// orEmpty keeps a nil slice from reaching a script as null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// BoardState is what Redis knows of a board, over all shards.
type BoardState struct {
	// CompleteFrom is from when every event that reached Kafka is on the board.
	CompleteFrom time.Time
	// Swept is the newest period that is gone.
	Swept Period
	// Built is the newest period that is whole. Only an incremental board has later ones.
	Built Period
}

// BoardState is as of the last Refresh. It is false if Redis does not list the
// board, or lists it with another meaning.
func (s *Store) BoardState(board int) (BoardState, bool) {
	merged := BoardState{Swept: beforeAllPeriods, Built: afterAllPeriods}
	for _, shard := range s.shards {
		current := shard.view.Load()
		listed := current.boards[board]
		if listed == nil || current.state.Shards != len(s.shards) {
			return BoardState{}, false
		}
		merged.CompleteFrom = latest(merged.CompleteFrom, listed.CompleteFrom)
		merged.Swept, merged.Built = max(merged.Swept, listed.Swept), min(merged.Built, listed.Built)
	}
	return merged, true
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
