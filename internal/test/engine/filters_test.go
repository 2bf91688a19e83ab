package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
	"rollrank/ranking"
)

// failingWhere is a copy of an event that reaches only the boards without a where.
func failingWhere(event model.Event) model.Event {
	event.Entries = slices.DeleteFunc(slices.Clone(event.Entries), func(entry model.Entry) bool {
		return strings.HasPrefix(entry.Board, "where_")
	})
	return event
}

func TestABoardCountsTheFirstCopyThatPassesItsWhere(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("all", "day"), plainBoard("where_paid", "day"))
	order := r.gift("order", "ann", 10, christmas)
	r.count(failingWhere(order), order, order)
	wantScore(t, server, "all:20231225", "ann", 10)
	wantScore(t, server, "where_paid:20231225", "ann", 10)

	for count := range int64(5) {
		r.count(failingWhere(r.frame("bob", count+1, christmas)))
	}
	r.count(r.frame("bob", 5, christmas))
	wantScore(t, server, "all:20231225", "bob", 50)
	wantScore(t, server, "where_paid:20231225", "bob", 50)
}

func TestAWhereThatComesLaterTakesNoEarlierIDAgain(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	var boards []ranking.Board
	// More than one group of filters.
	for i := range 10 {
		boards = append(boards, plainBoard(fmt.Sprint("g", i), "day"))
	}
	r := newRig(t, server, boards...)
	gift := r.gift("gift", "ann", 1, christmas)
	r.write(gift, r.frame("bob", 3, christmas))
	older := r.store
	for _, board := range boards {
		r.options.Sources[0].Filtered = append(r.options.Sources[0].Filtered, board.Name)
	}
	testenv.Must(t, r.restart())
	r.expect(ranking.Duplicate, gift)
	r.expect(ranking.Applied, r.frame("bob", 4, christmas))

	// An instance from before the change takes IDs for the same filters.
	later := r.gift("later", "ann", 1, christmas)
	testenv.Must(t, r.own(older).count(t.Context(), []model.Event{later}))
	r.expect(ranking.Duplicate, later)
	for _, board := range boards {
		wantScore(t, server, board.Name+":20231225", "ann", 2)
		wantScore(t, server, board.Name+":20231225", "bob", 40)
	}
}

func TestAFilterRemembersAnIDForTheWindowFromItsOwnCopy(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Redis(t), plainBoard("all", "all"), plainBoard("where_paid", "all"))
	testenv.Must(t, r.writeAt(t.Context(), []model.Event{failingWhere(r.gift("order", "ann", 1, christmas))}))
	r.live(r.options.DedupWindow/2, 1)
	paid := r.gift("order", "ann", 1, *r.now.Load())
	r.expect(ranking.Applied, paid)
	r.live(r.options.DedupWindow, 1)
	r.wantIDs(1)
	r.expect(ranking.Duplicate, paid)
}

func TestAFilterThatBeginsInMidStreakStartsFromTheCountSoFar(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	r := newRig(t, server, plainBoard("all", "day"), plainBoard("later", "day"))
	r.write(r.frame("bob", 3, christmas))
	r.options.Sources[0].Filtered = []string{"later"}
	testenv.Must(t, r.restart())
	passedOver := r.frame("bob", 4, christmas)
	passedOver.Entries = passedOver.Entries[:1]
	r.write(passedOver)
	r.write(r.frame("bob", 4, christmas))
	wantScore(t, server, "all:20231225", "bob", 40)
	wantScore(t, server, "later:20231225", "bob", 40)
}
