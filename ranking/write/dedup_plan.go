package write

import (
	"slices"

	"rollrank/ranking"
	"rollrank/ranking/store"
)

// dedupPlan is a call's events in the form that lua/dedup_events.lua describes.
type dedupPlan struct {
	dedupGuard
	Version string        `json:"version"`
	Ledgers []*ledgerPlan `json:"ledgers"`
	Streaks []streakPlan  `json:"streaks"`
	Frames  []int64       `json:"frames"`

	keys                       []string
	probes, streakFields, rows []byte
	entries                    []plannedEntry
}

type ledgerPlan struct {
	*store.LedgerPlan
	First     int   `json:"first"`
	FirstLate int   `json:"firstLate"`
	Last      int   `json:"last"`
	Latest    int64 `json:"latest"`

	source int
}

type streakPlan struct {
	Key        int `json:"key"`
	Generation int `json:"generation"`
	Shared     int `json:"shared,omitempty"`
	Since      int `json:"since"`
}

// plannedEntry has an entry's outcome if its claim is granted.
type plannedEntry struct {
	event   int32
	claim   claim
	outcome ranking.Outcome
}

// dedupPlanner plans the events of one source after another.
type dedupPlanner struct {
	*dedupPlan
	writer  *shardWriter
	current *store.View
	part    *part

	// These are of the present source.
	ledger     *ledgerPlan
	filters    []store.Filter
	streakOf   map[ranking.Fingerprint]int
	streakKeys map[int]int

	// wanted has the filters that want the present event, starting with the shared one.
	wanted []wantingFilter
}

type wantingFilter struct {
	store.Filter
	claim  claim
	streak int
}

func planDedup(writer *shardWriter, current *store.View, guard dedupGuard, part *part) (*dedupPlan, error) {
	const usualRowBytes = 16
	keys := writer.Keys
	p := dedupPlanner{writer: writer, current: current, part: part, dedupPlan: &dedupPlan{
		dedupGuard: guard, Version: current.Version, Ledgers: []*ledgerPlan{}, Streaks: []streakPlan{}, Frames: []int64{},
		keys:    []string{keys.State(), keys.Positions(), keys.PendingLists(), keys.PendingList(guard.List)},
		probes:  make([]byte, 0, len(part.events)*store.ProbeBytes),
		rows:    make([]byte, 0, len(part.entries)*usualRowBytes+len(part.names)),
		entries: make([]plannedEntry, 0, len(part.entries)),
	}}
	// Sources share no IDs, and late events record none, so only the order within these runs matters.
	runOf := func(event *event) int {
		if p.isLate(event) {
			return 2*int(event.source) + 1
		}
		return 2 * int(event.source)
	}
	events := make([]*event, len(part.events))
	for i := range events {
		events[i] = &part.events[i]
	}
	if byRun := func(a, b *event) int { return runOf(a) - runOf(b) }; !slices.IsSortedFunc(events, byRun) {
		slices.SortStableFunc(events, byRun)
	}
	for _, event := range events {
		if p.ledger == nil || p.ledger.source != int(event.source) {
			p.openLedger(int(event.source))
		}
		if err := p.addEvent(event); err != nil {
			return nil, err
		}
	}
	return p.dedupPlan, nil
}

func (p *dedupPlanner) isLate(event *event) bool {
	return event.micros <= p.current.Sources[event.source].Horizon
}

func (p *dedupPlanner) probeCount() int { return len(p.probes) / store.ProbeBytes }

func (p *dedupPlanner) openLedger(source int) {
	options, listed, first := p.writer.Store.Options(), p.current.Sources[source], p.probeCount()+1
	p.ledger = &ledgerPlan{
		LedgerPlan: p.writer.PlanProbes(&p.keys, options.Sources[source].Name, listed, p.writer.ledgers[source].size),
		First:      first, FirstLate: first, source: source,
	}
	p.Ledgers, p.filters = append(p.Ledgers, p.ledger), p.filters[:0]
	p.streakOf, p.streakKeys = map[ranking.Fingerprint]int{}, map[int]int{}
	for i := range options.Boards {
		p.filters = append(p.filters, listed.Filters[options.Boards[i].Name])
	}
}

func (p *dedupPlanner) addEvent(event *event) error {
	entries, late := p.part.entries[event.firstEntry:event.endEntry], p.isLate(event)
	p.addProbes(event.id, entries)
	if p.ledger.Last = p.probeCount(); !late {
		p.ledger.FirstLate, p.ledger.Latest = p.ledger.Last+1, max(p.ledger.Latest, event.micros)
		if event.streak != (ranking.Streak{}) {
			p.addFrames(event.streak)
		}
	}
	for i := range entries {
		entry := &entries[i]
		filter := &p.wanted[p.placeOf(p.filters[entry.board])]
		// An event whose boards have all been dropped still takes its ID.
		outcome, period := ranking.Expired, ranking.Period(0)
		board, listed := &p.writer.Store.Options().Boards[entry.board], p.current.Boards[entry.board]
		scope, member := p.part.names[entry.scopeAt:entry.memberAt], p.part.names[entry.memberAt:entry.end]
		if listed != nil {
			period, outcome = p.writer.gates[entry.board].Admit(member, event.micros, listed.OldestWritten(board))
		}
		switch {
		case outcome != ranking.Applied:
		case late && !event.kept:
			// The ledger forgot more while the batch waited, so the record has to be read again.
			return store.ErrRewound
		case late:
			outcome = ranking.TooLate
		default:
			row := amountRow{board: listed.Number, op: board.Op, claim: filter.claim, period: period, amount: entry.amount, scope: scope, member: member}
			if entry.perIncrease {
				row.streak = filter.streak
			}
			if board.Timed() {
				row.micros = event.micros
			}
			p.rows = row.appendTo(p.rows)
		}
		p.entries = append(p.entries, plannedEntry{event: event.number, claim: filter.claim, outcome: outcome})
	}
	return nil
}

// placeOf is where a filter is, or belongs, among the wanted ones.
func (p *dedupPlanner) placeOf(filter store.Filter) int {
	at := len(p.wanted)
	for at > 0 && p.wanted[at-1].Number >= filter.Number {
		at--
	}
	return at
}

// addProbes adds one for each group of filters that wants the event. The shared
// filter always does, so that the first group says since when an ID is known.
func (p *dedupPlanner) addProbes(id ranking.Fingerprint, entries []entry) {
	p.wanted = append(p.wanted[:0], wantingFilter{})
	for _, entry := range entries {
		if filter := p.filters[entry.board]; filter.Number > 0 {
			p.wanted = slices.Insert(p.wanted, p.placeOf(filter), wantingFilter{Filter: filter})
		}
	}
	var bits byte
	for i := range p.wanted {
		filter := &p.wanted[i]
		filter.claim, bits = newClaim(p.probeCount(), filter.Bit()), bits|filter.Bit()
		if i+1 == len(p.wanted) || p.wanted[i+1].Group() != filter.Group() {
			p.probes, bits = p.ledger.AppendProbe(p.probes, id, filter.Group(), bits), 0
		}
	}
}

// addFrames gives each filter a streak of its own, so that the frames which one
// board passes over do not shrink another's increase.
func (p *dedupPlanner) addFrames(streak ranking.Streak) {
	for i := range p.wanted {
		filter, field := &p.wanted[i], streak.Key
		planned := streakPlan{Generation: p.ledger.Generation}
		if i > 0 {
			field = filter.StreakOf(streak.Key)
			planned.Shared, planned.Since = p.wanted[0].streak, filter.Since
		}
		if filter.streak = p.streakOf[field]; filter.streak == 0 {
			planned.Key = p.streakKey(ranking.StreakHashOf(field))
			p.Streaks, p.streakFields = append(p.Streaks, planned), append(p.streakFields, field[:]...)
			filter.streak, p.streakOf[field] = len(p.Streaks), len(p.Streaks)
		}
		p.Frames = append(p.Frames, int64(filter.claim.probe()+1), int64(filter.Bit()), int64(filter.streak), streak.Count)
		p.rows = frameRow{claim: filter.claim, streak: filter.streak, count: streak.Count}.appendTo(p.rows)
	}
}

func (p *dedupPlanner) streakKey(hash int) int {
	if p.streakKeys[hash] == 0 {
		p.keys = append(p.keys, p.writer.Keys.Streaks(p.ledger.Source, hash))
		p.streakKeys[hash] = len(p.keys)
	}
	return p.streakKeys[hash]
}
