package store

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"rollrank/ranking"
)

// BoardSchema is the part of a board's configuration that its stored scores depend on.
type BoardSchema struct {
	Window   string       `json:"window"`
	Zone     string       `json:"zone,omitempty"`
	Op       ranking.Op   `json:"op"`
	Decimals int          `json:"decimals"`
	Ties     ranking.Ties `json:"ties"`
	Scoped   bool         `json:"scoped"`
	// The fraction of a tie-broken score depends on the order and on the time spanned.
	TieOrder ranking.Order `json:"tie_order,omitempty"`
	TieSpan  string        `json:"tie_span,omitempty"`
}

func schemaOf(board *ranking.Board) BoardSchema {
	m := BoardSchema{Window: board.Window.String(), Op: board.Op, Decimals: board.Decimals, Ties: board.Ties, Scoped: board.Scoped}
	if unit := board.Window.Unit; unit != ranking.UnitHour && unit != ranking.UnitAll {
		m.Zone = board.Zone.String()
	}
	if board.Ties == ranking.TiesFirst {
		m.TieOrder = board.Order
		if board.Window.Unit == ranking.UnitAll {
			start, end := board.Bounds(0)
			m.TieSpan = start.UTC().Format(time.RFC3339Nano) + " to " + end.UTC().Format(time.RFC3339Nano)
		}
	}
	return m
}

// Board is enough of the board to name its keys.
func (m BoardSchema) Board(name string) (*ranking.Board, error) {
	window, err := ranking.ParseWindow(m.Window)
	return &ranking.Board{Name: name, Window: window, Op: m.Op, Ties: m.Ties}, err
}

// differenceFrom names the first setting that differs, and is empty if none does.
func (m BoardSchema) differenceFrom(stored BoardSchema) string {
	settings := func(m BoardSchema) [][2]string {
		return [][2]string{
			{"window", m.Window}, {"timezone", m.Zone}, {"op", string(m.Op)}, {"decimals", fmt.Sprint(m.Decimals)},
			{"ties", string(m.Ties)}, {"scope", map[bool]string{true: "set", false: "none"}[m.Scoped]},
			{"order", string(m.TieOrder)}, {"from and until", m.TieSpan},
		}
	}
	was := settings(stored)
	for i, setting := range settings(m) {
		if setting != was[i] {
			return fmt.Sprintf("%s: %s in Redis, %s here", setting[0], was[i][1], setting[1])
		}
	}
	return ""
}

// checkWritable says why this configuration may not write under a state.
func (s *Store) checkWritable(v *View) error {
	if v.Version == "" {
		return ErrNoState
	}
	if err := s.checkBoards(v.State); err != nil {
		return err
	}
	if err := s.checkSources(v.State); err != nil {
		return err
	}
	if v.format == format1 || v.State.Migrating {
		return ErrOldFormat
	}
	// A board, source or filter that is simply missing went with a rollback. Join lists it again.
	for i, listed := range v.Boards {
		if _, dropped := v.State.Dropped[s.options.Boards[i].Name]; listed == nil && !dropped {
			return ErrRewound
		}
	}
	for i, listed := range v.Sources {
		if listed == nil || len(listed.lackingFilter(s.options.Sources[i].Filtered, v.State.Boards)) > 0 {
			return ErrRewound
		}
	}
	return nil
}

func (s *Store) checkBoards(state *State) error {
	if state.Shards != len(s.shards) {
		return fmt.Errorf("%w: the boards are spread over %d shards and redis.shards is %d: set it back, or build them again under a new redis.namespace and kafka.group",
			ErrRefused, state.Shards, len(s.shards))
	}
	for _, name := range slices.Sorted(maps.Keys(state.Boards)) {
		at := slices.IndexFunc(s.options.Boards, func(board ranking.Board) bool { return board.Name == name })
		if at < 0 {
			return fmt.Errorf("%w: Redis lists board %q and this configuration lacks it, so the board would miss events: "+
				"add it, remove it with `rollrank drop %s`, or give a separate deployment its own redis.namespace and kafka.group", ErrRefused, name, name)
		}
		if difference := schemaOf(&s.options.Boards[at]).differenceFrom(state.Boards[name].Schema); difference != "" {
			return fmt.Errorf("%w: board %q would change the meaning of its stored scores (%s): "+
				"set it back and add a board under a new name, or start it afresh after `rollrank drop %s`", ErrRefused, name, difference, name)
		}
	}
	return nil
}

// checkSources refuses to read a topic for only some of the sources listed on it.
func (s *Store) checkSources(state *State) error {
	for _, name := range slices.Sorted(maps.Keys(state.Sources)) {
		for _, topic := range state.Sources[name].Topics {
			readAtAll := slices.ContainsFunc(s.options.Sources, func(source ranking.Source) bool { return slices.Contains(source.Topics, topic) })
			if readAtAll && !s.reads(name, topic) {
				return fmt.Errorf("%w: Redis lists source %q on topic %q and this configuration reads the topic without it, so its events would be passed over: "+
					"add it, or take it off the list with `rollrank drop --source %s`", ErrRefused, name, topic, name)
			}
		}
	}
	return nil
}

func (s *Store) reads(name, topic string) bool {
	return slices.ContainsFunc(s.options.Sources, func(source ranking.Source) bool { return source.Name == name && slices.Contains(source.Topics, topic) })
}

func (s *Store) hasSource(name string) bool {
	return slices.ContainsFunc(s.options.Sources, func(source ranking.Source) bool { return source.Name == name })
}

// checkSourceNames refuses a topic that passes from one source to another,
// whose ledger would not know the IDs counted so far.
func (s *Store) checkSourceNames(state *State) error {
	for _, source := range s.options.Sources {
		for _, topic := range source.Topics {
			if listed := state.Sources[source.Name]; listed != nil && slices.Contains(listed.Topics, topic) {
				continue
			}
			for name, listed := range state.Sources {
				if slices.Contains(listed.Topics, topic) && !s.reads(name, topic) {
					return fmt.Errorf("%w: topic %q would pass from source %q to source %q, which knows none of its event IDs: keep the name %q",
						ErrRefused, topic, name, source.Name, name)
				}
			}
		}
	}
	return nil
}

// Writable says, as of the last Refresh, why this configuration could not write.
func (s *Store) Writable() error {
	for _, shard := range s.shards {
		if err := shard.view.Load().Unwritable; err != nil {
			return err
		}
	}
	return nil
}
