package write

import (
	"context"
	"math"
	"slices"

	"rollrank/ranking"
	"rollrank/ranking/ledger"
	"rollrank/ranking/store"
)

// dedupPlan is a call in the form that lua/dedup_events.lua describes.
type dedupPlan struct {
	Version string              `json:"version"`
	List    string              `json:"list"`
	Call    int                 `json:"call"`
	Nonce   string              `json:"nonce"`
	Moves   []store.FieldChange `json:"moves"`
	Scored  []string            `json:"scored"`
}

// changes are the rest of a call, which does not depend on the calls before it.
type changes struct {
	Ledgers []ledgerPlan `json:"ledgers"`
	Streaks []streakPlan `json:"streaks"`
}

type ledgerPlan struct {
	*ledger.Edit
	Generation int   `json:"generation"`
	Latest     int64 `json:"latest"`
}

type streakPlan struct {
	Key        int   `json:"key"`
	Count      int64 `json:"count"`
	Generation int   `json:"generation"`
	Shared     int   `json:"shared,omitempty"`
	Since      int   `json:"since"`
}

// dedupPlanner finds which of a call's events are new. It reuses its memory for the next call.
type dedupPlanner struct {
	dedupPlan
	changes
	shard *store.Shard
	gates []ranking.Gate
	// ledgers follows Options.Sources.
	ledgers []*ledger.Ledger
	current *store.View
	list    string
	// guardsRepeats has the call turned down unless the IDs that it found are still in the ledger.
	guardsRepeats bool

	call               ledger.Call
	rows, streakFields []byte
	// sources are those whose ledgers have been read, and edits follows them.
	sources []int
	edits   []*ledger.Edit
	// outcomes follows events, whose entries are in entries.
	events   []event
	outcomes []ranking.Outcome
	entries  []ranking.Entry

	// These are of the present source. filters follows Options.Boards.
	listed       *store.SourceState
	newestFilter int
	filters      []store.Filter
	ids          []ranking.Fingerprint
	lookup       *ledger.Lookup
	looked       int
	streakOf     map[ranking.Fingerprint]int
	streakKeys   map[string]int

	// wanting has the filters that want the present event, in order. The shared one always does.
	wanting []wantingFilter
}

type wantingFilter struct {
	store.Filter
	// takes says that this is the first copy that the filter has wanted.
	takes  bool
	streak int
}

func newDedupPlanner(shard *store.Shard) *dedupPlanner {
	p := &dedupPlanner{shard: shard, gates: ranking.NewGates(shard.Store.Options().Boards)}
	for _, source := range shard.Store.Options().Sources {
		p.ledgers = append(p.ledgers, shard.Ledger(source.Name))
	}
	return p
}

// plan makes all of a call but its place in the list and its positions.
func (p *dedupPlanner) plan(ctx context.Context, current *store.View, events []encodedEvent) error {
	if current.Unwritable != nil {
		return current.Unwritable
	}
	keys := p.shard.Keys
	p.current, p.dedupPlan = current, dedupPlan{Version: current.Version, List: p.list, Nonce: randomName()}
	p.changes = changes{Ledgers: []ledgerPlan{}, Streaks: []streakPlan{}}
	p.call = ledger.Call{
		Keys:      append(p.call.Keys[:0], keys.State(), keys.Positions(), keys.PendingLists(), keys.PendingList(p.list)),
		Arguments: append(p.call.Arguments[:0], nil, nil, nil, nil),
	}
	p.rows, p.streakFields, p.sources, p.edits = p.rows[:0], p.streakFields[:0], p.sources[:0], p.edits[:0]
	p.outcomes, p.entries = p.outcomes[:0], p.entries[:0]
	err := p.addEvents(ctx, events)
	p.call.Arguments[1], p.call.Arguments[2], p.call.Arguments[3] = store.ToJSON(&p.changes), p.rows, p.streakFields
	return err
}

// addEvents takes events that are in the order of their sources.
func (p *dedupPlanner) addEvents(ctx context.Context, encoded []encodedEvent) error {
	p.events = slices.Grow(p.events[:0], len(encoded))[:len(encoded)]
	first := 0
	for i := range encoded {
		if p.events[i].decode(encoded[i], &p.entries); i+1 == len(encoded) || encoded[i+1].source != encoded[i].source {
			if err := p.addSource(ctx, encoded[i].source, p.events[first:i+1]); err != nil {
				return err
			}
			first = i + 1
		}
	}
	return nil
}

func (p *dedupPlanner) addSource(ctx context.Context, source int, events []event) (err error) {
	p.sources, p.listed = append(p.sources, source), p.current.Sources[source]
	p.newestFilter = 0
	p.filters, p.ids, p.looked, p.streakOf, p.streakKeys = p.filters[:0], p.ids[:0], 0, nil, nil
	for _, board := range p.shard.Store.Options().Boards {
		filter := p.listed.Filters[board.Name]
		p.filters, p.newestFilter = append(p.filters, filter), max(p.newestFilter, filter.Since)
	}
	for i := range events {
		for rest := p.findWanting(&events[i]); len(rest) > 0; rest = rest[len(firstGroup(rest)):] {
			p.ids = append(p.ids, rest[0].IDOf(events[i].ID))
		}
	}
	if p.lookup, err = p.ledgers[source].Look(ctx, p.ids); err != nil {
		return err
	}
	planned := ledgerPlan{Generation: p.listed.Generation}
	for i := range events {
		event := &events[i]
		late := event.Micros <= p.listed.Horizon
		if p.takeID(event, late) && !late {
			if planned.Latest = max(planned.Latest, event.Micros); event.raises {
				p.addFrames(event)
			}
		}
		outcome := p.addEntries(event, late)
		if outcome == ranking.TooLate && !event.recordHeld {
			// The ledger forgot more while the batch waited, so the record has to be read again.
			return store.ErrRewound
		}
		p.outcomes = append(p.outcomes, outcome)
	}
	planned.Edit = p.lookup.Edit(&p.call, p.guardsRepeats)
	p.Ledgers, p.edits = append(p.Ledgers, planned), append(p.edits, planned.Edit)
	return nil
}

func (p *dedupPlanner) findWanting(event *event) []wantingFilter {
	p.wanting = append(p.wanting[:0], wantingFilter{})
	for i := range event.Entries {
		if filter := p.filters[event.Entries[i].Board]; filter.Number > 0 {
			p.wanting = slices.Insert(p.wanting, p.placeOf(filter), wantingFilter{Filter: filter})
		}
	}
	return p.wanting
}

// firstGroup is the filters that share an entry of the ledger with the first.
func firstGroup(filters []wantingFilter) []wantingFilter {
	end := 1
	for end < len(filters) && filters[end].Group() == filters[0].Group() {
		end++
	}
	return filters[:end]
}

// placeOf is where a filter is, or belongs, in wanting.
func (p *dedupPlanner) placeOf(filter store.Filter) int {
	if filter.Number == 0 {
		return 0
	}
	at, _ := slices.BinarySearchFunc(p.wanting, filter.Number, func(wanting wantingFilter, number int) int { return wanting.Number - number })
	return at
}

// takeID reports whether any filter takes the event. A late event is only looked up.
func (p *dedupPlanner) takeID(event *event, late bool) (taken bool) {
	generation, firstSeen := p.listed.Generation, math.MaxInt
	for rest := p.findWanting(event); len(rest) > 0; {
		group, seen := firstGroup(rest), p.lookup.Find(p.looked, generation)
		if rest = rest[len(group):]; group[0].Number == 0 && seen.Filters != 0 {
			firstSeen = generation - seen.Age
		}
		var wanted byte
		var takes bool
		for i := range group {
			filter := &group[i]
			filter.takes = seen.Filters&filter.Bit() == 0 && firstSeen >= filter.Since
			wanted, takes = wanted|filter.Bit(), takes || filter.takes
		}
		if takes && !late {
			p.lookup.Add(p.looked, generation, wanted)
		}
		p.looked, taken = p.looked+1, taken || takes
	}
	return taken
}

func (p *dedupPlanner) addEntries(event *event, late bool) (highest ranking.Outcome) {
	for i := range event.Entries {
		entry := &event.Entries[i]
		board, listed := &p.shard.Store.Options().Boards[entry.Board], p.current.Boards[entry.Board]
		filter := &p.wanting[p.placeOf(p.filters[entry.Board])]
		if !filter.takes {
			highest = max(highest, ranking.Duplicate)
			continue
		}
		// A board that has been dropped keeps nothing.
		row, outcome := amountRow{op: board.Op, amount: entry.Amount, scope: entry.Scope, member: entry.Member}, ranking.Expired
		if listed != nil {
			row.period, outcome = p.gates[entry.Board].Admit(entry.Member, event.Micros, listed.OldestWritten(board))
		}
		if highest = max(highest, outcome); outcome != ranking.Applied {
			continue
		}
		if late {
			return ranking.TooLate
		}
		if row.board = listed.Number; entry.PerIncrease {
			row.streak = filter.streak
		}
		if board.Timed() {
			row.micros = event.Micros
		}
		p.rows = row.appendTo(p.rows)
	}
	return highest
}

// addFrames gives each filter a streak of its own, so that the frames which one
// board passes over do not shrink another's increase.
func (p *dedupPlanner) addFrames(event *event) {
	if p.streakOf == nil {
		p.streakOf, p.streakKeys = map[ranking.Fingerprint]int{}, map[string]int{}
	}
	for i := range p.wanting {
		filter, field, planned := &p.wanting[i], event.Streak.Key, streakPlan{Generation: p.listed.Generation}
		switch {
		case i == 0:
			// The shared streak is read even for a frame that it has had, since a filter's may start from it.
			planned.Since = p.newestFilter
		case !filter.takes:
			continue
		default:
			field, planned.Shared, planned.Since = filter.StreakOf(field), p.wanting[0].streak, filter.Since
		}
		if filter.streak = p.streakOf[field]; filter.streak == 0 {
			planned.Key = p.streakKey(event.Source, field)
			p.Streaks, p.streakFields = append(p.Streaks, planned), append(p.streakFields, field[:]...)
			filter.streak, p.streakOf[field] = len(p.Streaks), len(p.Streaks)
		}
		if filter.takes {
			ranking.Raise(&p.Streaks[filter.streak-1].Count, event.Streak.Count)
			p.rows = frameRow{streak: filter.streak, count: event.Streak.Count}.appendTo(p.rows)
		}
	}
}

func (p *dedupPlanner) streakKey(source int, field ranking.Fingerprint) int {
	key := p.shard.Keys.Streaks(p.shard.Store.Options().Sources[source].Name, ranking.StreakHashOf(field))
	if p.streakKeys[key] == 0 {
		p.call.Keys = append(p.call.Keys, key)
		p.streakKeys[key] = len(p.call.Keys)
	}
	return p.streakKeys[key]
}
