package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"rollrank/lua"
	"rollrank/ranking"
)

// FormatVersion covers the keys, the state, the positions, the ledger and the pending lists.
const FormatVersion = "2"

// State is the document that one shard's writers plan from. Every change gives
// it a new random version, and every write names the version that it was planned
// from. A counter would not do: after a rollback it could repeat for another state.
// Redis holds the version in the field named stamp.
type State struct {
	Shards int `json:"shards"`
	// Adopted says that the boards began with another consumer's scores.
	Adopted bool `json:"adopted,omitempty"`
	// Since is from when the first positions cover the topics.
	Since   time.Time               `json:"since"`
	Boards  map[string]*BoardState  `json:"boards"`
	Dropped map[string]BoardSchema  `json:"dropped,omitempty"`
	Sources map[string]*SourceState `json:"sources"`
	// BoardsListed counts the boards that have ever been listed.
	BoardsListed int `json:"boards_listed,omitempty"`
	// Migrating says that keys of format 1 are still to be moved. Nothing is counted meanwhile.
	Migrating bool `json:"migrating,omitempty"`
}

func (s *State) numberBoard(board *BoardState) {
	s.BoardsListed++
	board.Number = s.BoardsListed
}

// BoardState is one listed board.
type BoardState struct {
	// Number names the board in pending lists. A board that is dropped and added again gets another.
	Number       int         `json:"number,omitempty"`
	Schema       BoardSchema `json:"meaning"`
	CompleteFrom time.Time   `json:"complete_from"`
	// SweptUpTo is the newest period that is removed, or about to be.
	SweptUpTo ranking.Period `json:"swept"`
	// Opened is the newest window that writers write to.
	Opened ranking.Period `json:"opened"`
	// Built is the newest window that is whole.
	Built ranking.Period `json:"built"`
	// LastToBuild ends the building after a change from incremental to fanout.
	LastToBuild ranking.Period `json:"last_to_build,omitempty"`
}

// SourceState is one listed source, and the generations of its ledger.
type SourceState struct {
	Topics []string `json:"topics"`
	// Generation numbers the IDs being counted now, since OpenedAt.
	Generation int       `json:"generation"`
	OpenedAt   time.Time `json:"opened_at"`
	// Closed has the earlier generations that are still remembered, oldest first.
	Closed []Generation `json:"closed,omitempty"`
	// Purged is the oldest generation that may still take up memory.
	Purged int `json:"purged"`
	// Horizon is the latest event time that is forgotten, in microseconds, or -1.
	Horizon int64 `json:"horizon"`
	// Filters has the boards that have, or once had, a where.
	Filters map[string]Filter `json:"filters,omitempty"`
}

// View is a state as this process's configuration sees it. It never changes.
type View struct {
	// Version is empty if there is no state.
	Version string
	format  string
	State   *State
	// Boards follows Options.Boards, with nil for one that is not listed as configured.
	Boards []*BoardState
	// Sources follows Options.Sources, with nil for one that is not listed.
	Sources []*SourceState
	// Unwritable is why this configuration may not write.
	Unwritable error
}

func (s *Store) newView(version, format string, state *State) *View {
	v := &View{Version: version, format: format, State: state}
	for i := range s.options.Boards {
		board := &s.options.Boards[i]
		listed := state.Boards[board.Name]
		if listed != nil && listed.Schema != schemaOf(board) {
			listed = nil
		}
		v.Boards = append(v.Boards, listed)
	}
	for _, source := range s.options.Sources {
		v.Sources = append(v.Sources, state.Sources[source.Name])
	}
	v.Unwritable = s.checkWritable(v)
	return v
}

// Refresh reloads Redis's clock, and the state of each shard where it has changed.
func (s *Store) Refresh(ctx context.Context) error {
	return s.EachShard(ctx, func(ctx context.Context, shard *Shard) error {
		_, err := shard.Refresh(ctx)
		return err
	})
}

// Refresh reloads the shard's state if it has changed.
func (sh *Shard) Refresh(ctx context.Context) (*View, error) {
	known := sh.view.Load()
	reply, err := sh.Store.Call(ctx, lua.LoadState, []string{sh.Keys.State()}, known.Version).StringSlice()
	if err != nil {
		return nil, fmt.Errorf("load the state from Redis: %w", err)
	}
	version, format, document := reply[2], reply[3], reply[4]
	if sh.Number == 0 {
		seconds, _ := strconv.ParseInt(reply[0], 10, 64)
		micros, _ := strconv.ParseInt(reply[1], 10, 64)
		sh.Store.clock.Store(&clockReading{redis: time.Unix(seconds, micros*1000), local: time.Now()})
	}
	if version == known.Version {
		return known, nil
	}
	// After a wipe, this process alone remembers which boards not to bring back.
	loaded := &State{Dropped: known.State.Dropped}
	if version != "" {
		if format != FormatVersion && format != format1 {
			return nil, fmt.Errorf("%w: Redis holds format %q and this rollrank reads up to format %s: upgrade it", ErrRefused, format, FormatVersion)
		}
		loaded = &State{}
		if err := json.Unmarshal([]byte(document), loaded); err != nil {
			return nil, fmt.Errorf("%w: %s is damaged: %w", ErrRefused, sh.Keys.State(), err)
		}
	}
	fresh := sh.Store.newView(version, format, loaded)
	sh.view.Store(fresh)
	return fresh, nil
}

// ErrOvertaken means that another instance, or a rollback, changed what a call was planned from.
var ErrOvertaken = errors.New("the state has changed")

// FieldChange is one compare-and-set on a hash field. A missing field reads as empty.
type FieldChange struct {
	Field string `json:"field"`
	From  string `json:"from"`
	To    string `json:"to"`
}

// Change is a change of state that holds only if nothing else has changed.
type Change struct {
	Edit  func(*State)
	Moves []FieldChange
	// Spent are fields of the state's hash that must be as given, and are then removed.
	Spent []FieldChange
	// Reached are positions that must not have gone back since they were read.
	Reached []LeastOffset
	// gone are keys that must not exist.
	gone []string
	// format is empty to keep the stored one.
	format string
}

// LeastOffset is how far a position must be.
type LeastOffset struct {
	Field  string `json:"field"`
	Offset int64  `json:"offset"`
}

// Swap applies a change, or returns ErrOvertaken if the state is no longer from.
func (sh *Shard) Swap(ctx context.Context, from *View, change Change) (*View, error) {
	var next State
	if err := json.Unmarshal(ToJSON(from.State), &next); err != nil {
		return nil, err
	}
	change.Edit(&next)
	version, format := rand.Text(), cmp.Or(change.format, from.format, FormatVersion)
	err := sh.Store.Call(ctx, lua.SwapState, append([]string{sh.Keys.State(), sh.Keys.Positions()}, change.gone...),
		from.Version, version, format, ToJSON(&next),
		ToJSON(orEmpty(change.Moves)), ToJSON(orEmpty(change.Spent)), ToJSON(orEmpty(change.Reached))).Err()
	if err != nil {
		return nil, OrOvertaken(err)
	}
	swapped := sh.Store.newView(version, format, &next)
	sh.view.Store(swapped)
	return swapped, nil
}

// OrOvertaken names the nil with which a script turns down a stale call.
func OrOvertaken(err error) error {
	if errors.Is(err, redis.Nil) {
		return ErrOvertaken
	}
	return err
}

// UntilSettled plans again from a fresh state for as long as others change it first.
func (sh *Shard) UntilSettled(ctx context.Context, attempt func(*View) error) error {
	for {
		current, err := sh.Refresh(ctx)
		if err == nil {
			err = attempt(current)
		}
		if !errors.Is(err, ErrOvertaken) {
			return err
		}
	}
}

// ToJSON is for the arguments of scripts, whose types always encode.
func ToJSON[T any](value T) []byte {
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

// BoardProgress is what Redis knows of a board, over all shards.
type BoardProgress struct {
	// CompleteFrom is from when every event that reached Kafka is on the board.
	CompleteFrom time.Time
	// SweptUpTo is the newest period that is gone.
	SweptUpTo ranking.Period
	// Built is the newest period that is whole. Only an incremental board has later ones.
	Built ranking.Period
}

// BoardProgress is as of the last Refresh. It is false if Redis does not list the
// board, or lists it with another schema.
func (s *Store) BoardProgress(board int) (BoardProgress, bool) {
	merged := BoardProgress{SweptUpTo: ranking.BeforeAllPeriods, Built: ranking.AfterAllPeriods}
	for _, shard := range s.shards {
		current := shard.view.Load()
		listed := current.Boards[board]
		if listed == nil || current.State.Shards != len(s.shards) {
			return BoardProgress{}, false
		}
		merged.CompleteFrom = latest(merged.CompleteFrom, listed.CompleteFrom)
		merged.SweptUpTo, merged.Built = max(merged.SweptUpTo, listed.SweptUpTo), min(merged.Built, listed.Built)
	}
	return merged, true
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
