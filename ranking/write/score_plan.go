package write

import (
	"slices"

	"rollrank/ranking"
	"rollrank/ranking/store"
)

// Redis serves nobody else during a call, so sums are cut into calls by what each
// thing costs it, in about microseconds. The budget also keeps every list of a
// call far below the length that Lua can unpack.
const (
	scoreBudget = 2000
	cellCost    = 1
	scoreCost   = 3
	setCost     = 6
)

// scorePlan is some cells in the form that lua/add_scores.lua describes.
type scorePlan struct {
	Version string       `json:"version"`
	List    string       `json:"list"`
	From    string       `json:"from"`
	To      string       `json:"to"`
	Bans    string       `json:"bans"`
	Boards  []*boardPlan `json:"boards"`

	keys []string
}

type boardPlan struct {
	store.BoardRules
	Groups []groupPlan `json:"groups"`

	name        string
	saturations int
}

type groupPlan struct {
	Sets    []store.SetPlan `json:"sets"`
	Members []string        `json:"members"`
	Points  []int64         `json:"points"`
	Times   []int64         `json:"times,omitempty"`
}

// scorePlanner plans the cells of one board after another.
type scorePlanner struct {
	*scorePlan
	shard *store.Shard
	// left is what remains of the budget.
	left int

	board  *ranking.Board
	listed *store.BoardState
	sums   boardSums
	// sets are those of the present scope, and setAt has their places.
	sets  []setScores
	setAt map[setOfScope]int
}

type setOfScope struct {
	kind   ranking.SetKind
	period ranking.Period
}

// setScores is what a call folds into one set.
type setScores struct {
	setOfScope
	scores []memberValue
}

type memberValue struct {
	member int32
	ranking.Value
}

// planScores plans from some progress until limit or the end of the budget, and returns how far it got.
func planScores(shard *store.Shard, current *store.View, list *pendingList, boards []boardSums, from, limit progress, budget int) (*scorePlan, progress) {
	p := scorePlanner{shard: shard, left: budget, setAt: map[setOfScope]int{}, scorePlan: &scorePlan{
		Version: current.Version, List: list.name, From: list.at(from), Bans: shard.Store.Bans().Goal, Boards: []*boardPlan{},
		keys: []string{shard.Keys.State(), shard.Keys.PendingLists(), shard.Keys.PendingList(list.name)},
	}}
	for _, p.sums = range boards {
		at, end := progress{board: p.sums.number}, len(p.sums.cells)
		switch {
		case at.board < from.board:
			continue
		case at.board == from.board:
			at = from
		}
		if at.board == limit.board {
			end = limit.cells
		}
		if p.board, p.listed = boardNumbered(current, shard.Store, at.board); p.board == nil {
			at.cells = end
		} else if p.left > 0 && at.cells < end {
			at.cells += p.addBoard(p.sums.cells[at.cells:end])
		}
		if at.cells < len(p.sums.cells) {
			p.To = list.at(at)
			return p.scorePlan, at
		}
	}
	return p.scorePlan, allScored
}

// addBoard returns how many of the cells it had the budget for.
func (p *scorePlanner) addBoard(cells []ranking.Cell) (added int) {
	p.keys = append(p.keys, p.shard.Keys.Index(p.board.Name))
	planned := &boardPlan{BoardRules: store.RulesOf(p.board, len(p.keys)), Groups: []groupPlan{}, name: p.board.Name}
	p.Boards = append(p.Boards, planned)
	for added < len(cells) && p.left > 0 {
		member := cells[added].Member
		added += p.addMember(planned, cells[added:])
		if added == len(cells) || p.left <= 0 || p.sums.ScopeOf(cells[added].Member) != p.sums.ScopeOf(member) {
			p.closeScope(planned, string(p.sums.ScopeName(member)))
		}
	}
	return added
}

// addMember adds the first cell, and as many more of the same member as
// suit one call. A cell goes to its bucket and to all of its windows in one call.
func (p *scorePlanner) addMember(planned *boardPlan, cells []ranking.Cell) (added int) {
	member, length := cells[0].Member, ranking.Period(p.board.Window.Length)
	// The list may be that of an instance with other bans.
	banned := p.board.Banned[string(p.sums.MemberName(member))]
	// Once the first cell has paid for a long window's sets, the next ones add few.
	_, covered := p.listed.WindowsOf(p.board, cells[0].Period)
	allowance := scoreBudget * 3 / 2
	for added = 1; added < len(cells) && cells[added].Member == member && allowance > 0; added++ {
		oldest, newest := p.listed.WindowsOf(p.board, cells[added].Period)
		sets := 1 + max(int(newest-max(oldest-1, covered)), 0)
		covered, allowance = newest, allowance-sets*p.board.KeysPerSet()*(setCost+scoreCost)
	}
	if added < len(cells) && cells[added].Member == member {
		// The member's other cells start the next call, since a call reads each set before it writes any.
		p.left = 0
	}
	if cells, p.left = cells[:added], p.left-added*cellCost; banned {
		return added
	}
	first := 0
	for i, cell := range cells {
		if cell.Period >= p.listed.OldestBucket(p.board) {
			p.addScore(setOfScope{kind: ranking.BucketSet, period: cell.Period}, memberValue{member, cell.Value})
		}
		// These are the windows in which this is the member's newest cell.
		window, newest := p.listed.WindowsOf(p.board, cell.Period)
		if i+1 < len(cells) {
			newest = min(newest, cells[i+1].Period-1)
		}
		var total ranking.Value
		for folded := -1; window <= newest; window++ {
			for cells[first].Period <= window-length {
				first++
			}
			if folded != first {
				folded, total = first, p.fold(planned, cells[first:i+1])
			}
			p.addScore(setOfScope{kind: ranking.WindowSet, period: window}, memberValue{member, total})
		}
	}
	return added
}

func (p *scorePlanner) fold(planned *boardPlan, cells []ranking.Cell) ranking.Value {
	total := cells[0].Value
	for _, cell := range cells[1:] {
		if p.board.Op.Fold(&total, cell.Value) {
			planned.saturations++
		}
	}
	return total
}

func (p *scorePlanner) addScore(set setOfScope, score memberValue) {
	at, known := p.setAt[set]
	if !known {
		at, p.left = len(p.sets), p.left-setCost*p.board.KeysPerSet()
		p.setAt[set], p.sets = at, append(p.sets, setScores{setOfScope: set})
	}
	p.sets[at].scores, p.left = append(p.sets[at].scores, score), p.left-scoreCost*p.board.KeysPerSet()
}

// closeScope plans the scope's sets. Those that get the same values share a group, which Redis decodes once.
func (p *scorePlanner) closeScope(planned *boardPlan, scope string) {
	for i, set := range p.sets {
		if i == 0 || !slices.Equal(set.scores, p.sets[i-1].scores) {
			planned.Groups = append(planned.Groups, p.groupOf(set.scores))
		}
		var added store.SetPlan
		p.keys, added = store.PlanSet(p.shard.Keys, p.keys, p.board, ranking.SetRef{Kind: set.kind, Period: set.period, Scope: scope})
		group := &planned.Groups[len(planned.Groups)-1]
		group.Sets = append(group.Sets, added)
	}
	p.sets = p.sets[:0]
	clear(p.setAt)
}

func (p *scorePlanner) groupOf(scores []memberValue) groupPlan {
	group := groupPlan{Members: make([]string, len(scores)), Points: make([]int64, len(scores))}
	for i, score := range scores {
		group.Members[i], group.Points[i] = string(p.sums.MemberName(score.member)), score.Points
		if p.board.Timed() {
			group.Times = append(group.Times, score.Micros)
		}
	}
	return group
}
