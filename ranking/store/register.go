package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"rollrank/ranking"
)

// Origin is where a deployment's reading of its topics begins.
type Origin struct {
	// Since is from when the positions cover the topics.
	Since time.Time
	// Adopted allows board keys that are already in Redis to be counted on.
	Adopted   bool
	Positions map[ranking.Partition]Position
}

// Register is Join that also creates the state, at origin, where there is none.
func (s *Store) Register(ctx context.Context, origin Origin) error { return s.join(ctx, &origin) }

// Join lists this configuration's boards and sources in the state. It returns
// ErrNoState if a shard has none, and ErrRefused if the state forbids them.
func (s *Store) Join(ctx context.Context) error { return s.join(ctx, nil) }

func (s *Store) join(ctx context.Context, origin *Origin) error {
	if err := s.checkEviction(ctx); err != nil {
		return err
	}
	for _, shard := range s.shards {
		if err := shard.checkRights(ctx); err != nil {
			return err
		}
	}
	// In order, so that a wrong number of shards is refused before any is created.
	for _, shard := range s.shards {
		err := shard.UntilSettled(ctx, func(current *View) error { return shard.join(ctx, current, origin) })
		if err != nil {
			return err
		}
		shard.declared.Store(true)
	}
	s.warnOfImbalance.Do(func() {
		if advice, _ := s.Imbalance(ctx); advice != "" {
			s.logger.Warn(advice)
		}
	})
	return nil
}

// Origin is the one that the state was created at, without its positions.
func (s *Store) Origin() Origin {
	state := s.shards[0].view.Load().State
	return Origin{Since: state.Since, Adopted: state.Adopted}
}

func (sh *Shard) join(ctx context.Context, current *View, origin *Origin) error {
	store := sh.Store
	var next State
	if err := json.Unmarshal(ToJSON(current.State), &next); err != nil {
		return err
	}
	var change Change
	completeFrom := store.Now()
	if current.Version == "" {
		if origin == nil {
			return ErrNoState
		}
		next = State{
			Shards: len(store.shards), Adopted: origin.Adopted, Since: origin.Since, Dropped: next.Dropped,
			Boards: map[string]*BoardState{}, Sources: map[string]*SourceState{},
		}
		completeFrom = origin.Since
		var err error
		if change.Moves, err = sh.movesToOrigin(ctx, origin); err != nil {
			return err
		}
	}
	if err := store.checkBoards(&next); err != nil {
		return err
	}
	if err := sh.listSources(&next); err != nil {
		return err
	}
	if err := sh.listBoards(ctx, &next, completeFrom, current.Version == "" && origin.Adopted); err != nil {
		return sh.unlessOvertaken(ctx, current, err)
	}
	if errors.Is(current.Unwritable, ErrOldFormat) {
		return sh.upgrade(ctx, current)
	}
	sh.listFilters(current.State, &next)
	if current.Version != "" && bytes.Equal(ToJSON(&next), ToJSON(current.State)) {
		return current.Unwritable
	}
	// A configuration that could not write must not list what would stop the others.
	if err := store.newView("planned", FormatVersion, &next).Unwritable; err != nil {
		return err
	}
	change.Edit = func(state *State) { *state = next }
	_, err := sh.Swap(ctx, current, change)
	return err
}

// unlessOvertaken withdraws a refusal over keys that an instance starting at the same time has just written.
func (sh *Shard) unlessOvertaken(ctx context.Context, planned *View, refusal error) error {
	current, err := sh.Refresh(ctx)
	switch {
	case err != nil:
		return err
	case current.Version != planned.Version:
		return ErrOvertaken
	default:
		return refusal
	}
}

func (sh *Shard) movesToOrigin(ctx context.Context, origin *Origin) ([]FieldChange, error) {
	held, err := sh.Store.client.HGetAll(ctx, sh.Keys.Positions()).Result()
	var moves []FieldChange
	for partition, position := range origin.Positions {
		moves = append(moves, FieldChange{Field: PositionField(partition), From: held[PositionField(partition)], To: position.Encode()})
	}
	return moves, err
}

// listSources lets a process that is starting replace the list. One that is
// running only fills in what a rollback took, or it would undo a later deploy.
func (sh *Shard) listSources(next *State) error {
	store, starting := sh.Store, !sh.declared.Load()
	if starting {
		if err := store.checkSourceNames(next); err != nil {
			return err
		}
		if err := store.checkSources(next); err != nil {
			return err
		}
		for name, listed := range next.Sources {
			if !store.hasSource(name) {
				listed.Topics = nil
			}
		}
	}
	for _, source := range store.options.Sources {
		if listed := next.Sources[source.Name]; listed == nil {
			next.Sources[source.Name] = &SourceState{Topics: source.Topics, OpenedAt: store.Now(), Horizon: -1}
		} else if starting {
			listed.Topics = source.Topics
		}
	}
	return nil
}

func (sh *Shard) listBoards(ctx context.Context, next *State, completeFrom time.Time, adopt bool) error {
	store, starting := sh.Store, !sh.declared.Load()
	var added []*ranking.Board
	for i := range store.options.Boards {
		board := &store.options.Boards[i]
		listed := next.Boards[board.Name]
		_, dropped := next.Dropped[board.Name]
		switch {
		case listed == nil && (starting || !dropped):
			listed = &BoardState{
				Schema: schemaOf(board), CompleteFrom: completeFrom,
				SweptUpTo: board.NewestExpired(store.SurelyNow()), Opened: ranking.AfterAllPeriods, Built: ranking.AfterAllPeriods,
			}
			if board.Strategy == ranking.StrategyIncremental {
				listed.Opened = board.PeriodAt(store.Now()) + 1
				listed.Built = listed.Opened
			}
			next.numberBoard(listed)
			next.Boards[board.Name] = listed
			delete(next.Dropped, board.Name)
			added = append(added, board)
		case listed != nil && starting:
			store.switchStrategy(board, listed)
		}
	}
	if adopt {
		return sh.adoptKeys(ctx, added)
	}
	return sh.refuseStrayKeys(ctx, added)
}

func (sh *Shard) listFilters(before, next *State) {
	for _, source := range sh.Store.options.Sources {
		listed := next.Sources[source.Name]
		listed.addFilters(listed.lackingFilter(source.Filtered, next.Boards), before.Sources[source.Name] != nil, sh.Store.Now())
	}
}

// switchStrategy hands a board over at a window that no event so far can belong
// to: none is dated further ahead than max_future, which is below the dedup window.
func (s *Store) switchStrategy(board *ranking.Board, listed *BoardState) {
	handover := board.PeriodAt(s.Now().Add(s.options.DedupWindow)) + ranking.Period(board.Window.Length)
	switch fansOut := listed.Opened == ranking.AfterAllPeriods; {
	case fansOut && board.Strategy == ranking.StrategyIncremental:
		listed.Opened, listed.Built, listed.LastToBuild = handover, min(listed.Built, handover), 0
	case !fansOut && board.Strategy != ranking.StrategyIncremental:
		listed.Opened, listed.LastToBuild = ranking.AfterAllPeriods, max(handover, listed.Opened)
	}
}

// CheckAdoptable says why another consumer's scores cannot be taken over.
func (s *Store) CheckAdoptable() error {
	if len(s.shards) > 1 {
		return fmt.Errorf("%w: kafka.start: committed needs redis.shards: 1", ErrRefused)
	}
	for i := range s.options.Boards {
		board := &s.options.Boards[i]
		if board.Strategy == ranking.StrategyIncremental || board.Op != ranking.OpSum || board.Decimals != 0 || board.Ties != ranking.TiesMember {
			return fmt.Errorf("%w: kafka.start: committed counts on top of plain totals, so board %q needs strategy: fanout, op: sum, decimals: 0 and ties: member; "+
				"other boards can be added after the takeover", ErrRefused, board.Name)
		}
	}
	return nil
}
