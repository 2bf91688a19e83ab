package consumer

import (
	"rollrank/internal/mapping"
	"rollrank/ranking"
)

// tally counts what became of some events, until the metrics are told.
type tally struct {
	outcomes [ranking.TooLate + 1]int
	filtered int
	rejected map[mapping.Reason]int
	// skipped goes by the boards' places in the configuration.
	skipped map[int]int
}

func (t *tally) reject(reason mapping.Reason) { addTo(&t.rejected, reason, 1) }
func (t *tally) skip(board int)               { addTo(&t.skipped, board, 1) }

// add takes in a batch: what the reader found, and then Redis.
func (t *tally) add(read *tally, outcomes []ranking.Outcome) {
	for _, outcome := range outcomes {
		t.outcomes[outcome]++
	}
	t.filtered += read.filtered
	for reason, count := range read.rejected {
		addTo(&t.rejected, reason, count)
	}
	for board, count := range read.skipped {
		addTo(&t.skipped, board, count)
	}
}

func addTo[Key comparable](counts *map[Key]int, key Key, count int) {
	if *counts == nil {
		*counts = map[Key]int{}
	}
	(*counts)[key] += count
}
