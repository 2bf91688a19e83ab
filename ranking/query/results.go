package query

import (
	"time"

	"rollrank/ranking"
)

// Row is one member's line on a board. Ranks start at 1.
type Row struct {
	Rank   int           `json:"rank"`
	Member string        `json:"member"`
	Score  ranking.Score `json:"score"`
}

// Span is a period as readers see it: from Start up to, but not including, End.
type Span struct {
	Label string    `json:"label"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Previous and Next label the adjacent periods that have begun and can be read.
	Previous string `json:"previous,omitempty"`
	Next     string `json:"next,omitempty"`
}

// Heading says what was read.
type Heading struct {
	Board  string `json:"board"`
	Scope  string `json:"scope,omitempty"`
	Period Span   `json:"period"`
	// Total is how many members the board has in this period.
	Total int       `json:"total"`
	AsOf  time.Time `json:"as_of"`
	// CompleteFrom is the start of 1970 where the topics were read whole.
	CompleteFrom time.Time `json:"complete_from"`
}

// Incomplete reports whether events of the period may be missing.
func (h Heading) Incomplete() bool {
	return h.CompleteFrom.After(h.Period.Start)
}

// Page is consecutive rows of a board.
type Page struct {
	Heading
	Entries []Row `json:"entries"`
}

// Standing is one member's place on a board.
type Standing struct {
	Heading
	Row
	// Percentile is the share of members at this rank or behind it, rounded down.
	Percentile float64 `json:"percentile"`
	// Gap is the distance to the score of the next better rank, and nil at rank 1.
	Gap *ranking.Score `json:"gap"`
	// Above and Below are the neighbours, in rank order.
	Above []Row `json:"above"`
	Below []Row `json:"below"`
}

// Friend is a Row of the whole board with its rank among the listed members.
type Friend struct {
	Row
	ListRank int `json:"list_rank"`
}

// FriendList is chosen members in rank order.
type FriendList struct {
	Heading
	Entries []Friend `json:"entries"`
	// Missing are the listed members who are not on the board.
	Missing []string `json:"missing"`
}

// ScopeList is some of a board's scopes, in byte order.
type ScopeList struct {
	Board  string   `json:"board"`
	Period Span     `json:"period"`
	Scopes []string `json:"scopes"`
	More   bool     `json:"more"`
}

// BoardSummary is a board's settings and its present period.
type BoardSummary struct {
	Name         string           `json:"name"`
	Window       string           `json:"window"`
	Timezone     string           `json:"timezone"`
	Strategy     ranking.Strategy `json:"strategy"`
	Op           ranking.Op       `json:"op"`
	Order        ranking.Order    `json:"order"`
	Ties         ranking.Ties     `json:"ties"`
	Decimals     int              `json:"decimals"`
	Scoped       bool             `json:"scoped"`
	From         time.Time        `json:"from,omitzero"`
	Until        time.Time        `json:"until,omitzero"`
	Period       Span             `json:"period"`
	CompleteFrom time.Time        `json:"complete_from"`
}
