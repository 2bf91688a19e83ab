package write

import (
	"cmp"
	"slices"

	"rollrank/ranking"
	"rollrank/ranking/store"
)

// plan is one call's events in the form that lua/apply_events.lua describes.
type plan struct {
	ledgers []ledgerPlan
	scores  scoresPlan

	keys                     []string
	fingerprints, streakKeys []byte
	// events has the part's index of each event, in the plan's numbering.
	events []int32
	// outcomes follows events, and holds unless Redis finds a duplicate.
	outcomes Outcomes
}

type scoresPlan struct {
	Times  []int64     `json:"times,omitempty"`
	Boards []boardPlan `json:"boards"`
}

type ledgerPlan struct {
	Key         int     `json:"key"`
	Marks       int     `json:"marks"`
	Generation  int     `json:"generation"`
	LatestField string  `json:"latestField"`
	Latest      int64   `json:"latest"`
	First       int     `json:"first"`
	Last        int     `json:"last"`
	FirstLate   int     `json:"firstLate"`
	Frames      []int64 `json:"frames"`
}

type boardPlan struct {
	store.BoardRules
	Number int         `json:"number"`
	Cells  []int32     `json:"cells"`
	Rows   []int64     `json:"rows"`
	Groups []groupPlan `json:"groups"`
}

type groupPlan struct {
	Sets    []store.SetPlan `json:"sets"`
	Members []string        `json:"members"`
	Ranges  []int32         `json:"ranges"`
}

// row is one entry of an event that a call writes.
type row struct {
	amount int64
	area   int32
	slot   int32
	period ranking.Period
	// event is the plan's number, negated where the amount is per increase.
	event int32
}

// cell is one member in one period.
type cell struct {
	slot   int32
	period ranking.Period
}

// planner turns runs of a part's events into plans.
type planner struct {
	shard *store.Shard
	part  *part
	rows  [][]row
	cells []cell
}

func newPlanner(shard *store.Shard, part *part) *planner {
	return &planner{shard: shard, part: part, rows: make([][]row, len(shard.Store.Options().Boards))}
}

func (p *planner) plan(current *store.View, events []int32, task task) (*plan, error) {
	planned := &plan{
		ledgers: []ledgerPlan{}, scores: scoresPlan{Boards: []boardPlan{}},
		keys:         []string{p.shard.Keys.State(), p.shard.Keys.Positions()},
		fingerprints: make([]byte, 0, len(events)*len(ranking.Fingerprint{})),
		events:       slices.Clone(events), outcomes: make(Outcomes, len(events)),
	}
	// Each source's events are numbered together, and those that are only looked up come last.
	rank := func(index int32) int {
		event := &p.part.events[index]
		if task == lookUp || event.micros <= current.Sources[event.source].Horizon {
			return 2*int(event.source) + 1
		}
		return 2 * int(event.source)
	}
	slices.SortStableFunc(planned.events, func(a, b int32) int { return rank(a) - rank(b) })

	for board := range p.rows {
		p.rows[board] = p.rows[board][:0]
	}
	for i, index := range planned.events {
		event, number, late := &p.part.events[index], i+1, rank(index)%2 == 1
		if i == 0 || p.part.events[planned.events[i-1]].source != event.source {
			p.openLedger(planned, current, int(event.source), number)
		}
		p.addToLedger(planned, event, number, late)
		if task == lookUp {
			continue
		}
		planned.outcomes[i] = p.addRows(current, index, int32(number), late)
		if planned.outcomes[i] == TooLate && !event.kept {
			// The ledger forgot more while the batch waited, so the record has to be read again.
			return nil, store.ErrRewound
		}
	}
	for board, rows := range p.rows {
		if len(rows) > 0 {
			p.addBoard(planned, board, current.Boards[board], rows)
		}
	}
	if slices.ContainsFunc(planned.scores.Boards, func(board boardPlan) bool { return board.Timed }) {
		for _, index := range planned.events {
			planned.scores.Times = append(planned.scores.Times, p.part.events[index].micros)
		}
	}
	return planned, nil
}

func (p *planner) openLedger(planned *plan, current *store.View, source, firstEvent int) {
	name, generation := p.shard.Store.Options().Sources[source].Name, current.Sources[source].Generation
	planned.keys = append(planned.keys, p.shard.Keys.Ledger(name), p.shard.Keys.Streaks(name))
	planned.ledgers = append(planned.ledgers, ledgerPlan{
		Key: len(planned.keys) - 1, Marks: len(planned.keys), Generation: generation,
		LatestField: store.LatestField(name, generation), First: firstEvent, FirstLate: firstEvent, Frames: []int64{},
	})
}

func (p *planner) addToLedger(planned *plan, event *event, number int, late bool) {
	ledger := &planned.ledgers[len(planned.ledgers)-1]
	ledger.Last = number
	planned.fingerprints = append(planned.fingerprints, event.id[:]...)
	if late {
		return
	}
	ledger.FirstLate, ledger.Latest = number+1, max(ledger.Latest, event.micros)
	if event.streak != noStreak {
		streak := &p.part.streaks[event.streak]
		ledger.Frames = append(ledger.Frames, int64(number), streak.Count)
		planned.streakKeys = append(planned.streakKeys, streak.Key[:]...)
	}
}

func (p *planner) addRows(current *store.View, index, number int32, late bool) Outcome {
	outcome := Excluded
	for _, entry := range p.part.entriesOf(index) {
		area := p.part.slots[entry.slot].area
		board := p.part.areas[area].board
		state := current.Boards[board]
		if state == nil {
			continue
		}
		if state.SetsOf(&p.shard.Store.Options().Boards[board], entry.period, entry.period) == 0 {
			outcome = max(outcome, Expired)
			continue
		}
		if late {
			return TooLate
		}
		added := row{amount: entry.amount, area: area, slot: entry.slot, period: entry.period, event: number}
		if entry.perIncrease {
			added.event = -number
		}
		p.rows[board], outcome = append(p.rows[board], added), Applied
	}
	return outcome
}

func (p *planner) addBoard(planned *plan, number int, state *store.BoardState, rows []row) {
	board := &p.shard.Store.Options().Boards[number]
	planned.keys = append(planned.keys, p.shard.Keys.Index(board.Name))
	added := boardPlan{BoardRules: store.RulesOf(board, len(planned.keys)), Number: number, Rows: make([]int64, 0, 2*len(rows))}
	slices.SortFunc(rows, func(a, b row) int {
		if a.slot == b.slot {
			return cmp.Compare(a.period, b.period)
		}
		return cmp.Or(cmp.Compare(a.area, b.area), cmp.Compare(a.slot, b.slot))
	})
	p.cells = p.cells[:0]
	areaStart := 0
	for i, row := range rows {
		if at := (cell{slot: row.slot, period: row.period}); i == 0 || p.cells[len(p.cells)-1] != at {
			p.cells, added.Cells = append(p.cells, at), append(added.Cells, 0)
		}
		added.Cells[len(added.Cells)-1]++
		added.Rows = append(added.Rows, int64(row.event), row.amount)
		if i+1 == len(rows) || rows[i+1].area != row.area {
			added.Groups = p.appendGroups(added.Groups, planned, board, state, areaStart)
			areaStart = len(p.cells)
		}
	}
	planned.scores.Boards = append(planned.scores.Boards, added)
}

// appendGroups plans the sets of the area whose cells run from firstCell to the
// last so far. Sets that hold the same periods of this call share a group.
func (p *planner) appendGroups(groups []groupPlan, planned *plan, board *ranking.Board, state *store.BoardState, firstCell int) []groupPlan {
	cells := p.cells[firstCell:]
	scope := p.part.areas[p.part.slots[cells[0].slot].area].scope
	var periods []ranking.Period
	for _, cell := range cells {
		if at, found := slices.BinarySearch(periods, cell.period); !found {
			periods = slices.Insert(periods, at, cell.period)
		}
	}
	groupOf := map[[2]ranking.Period]int{}
	add := func(set ranking.SetRef, first, last ranking.Period) {
		at, found := groupOf[[2]ranking.Period{first, last}]
		if !found {
			at = len(groups)
			groupOf[[2]ranking.Period{first, last}], groups = at, append(groups, p.group(firstCell, first, last))
		}
		var added store.SetPlan
		planned.keys, added = store.PlanSet(p.shard.Keys, planned.keys, board, set)
		groups[at].Sets = append(groups[at].Sets, added)
	}
	oldestHeld := 0
	for i, period := range periods {
		if period >= state.OldestBucket(board) {
			add(ranking.SetRef{Kind: ranking.BucketSet, Period: period, Scope: scope}, period, period)
		}
		// These are the windows in which this is the newest period of the call.
		window, newest := state.WindowsOf(board, period, period)
		if i+1 < len(periods) {
			newest = min(newest, periods[i+1]-1)
		}
		for ; window <= newest; window++ {
			for periods[oldestHeld] <= window-ranking.Period(board.Window.Length) {
				oldestHeld++
			}
			add(ranking.SetRef{Kind: ranking.WindowSet, Period: window, Scope: scope}, periods[oldestHeld], period)
		}
	}
	return groups
}

// group has the members with cells dated from first to last.
func (p *planner) group(firstCell int, first, last ranking.Period) groupPlan {
	var group groupPlan
	slot := int32(-1)
	for i := firstCell; i < len(p.cells); i++ {
		cell, number := p.cells[i], int32(i+1)
		if cell.period < first || cell.period > last {
			continue
		}
		if cell.slot != slot {
			slot = cell.slot
			group.Members, group.Ranges = append(group.Members, p.part.slots[slot].member), append(group.Ranges, number, number)
		}
		group.Ranges[len(group.Ranges)-1] = number
	}
	return group
}
