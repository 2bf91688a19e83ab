// Package status works out whether the boards are current and complete, and
// what an operator should do if they are not.
package status

import (
	"context"
	"errors"
	"fmt"
	"time"

	"rollrank/consumer"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

// Report is one look at a deployment.
type Report struct {
	// Current says that every record in Kafka is on the boards or is being worked off.
	Current bool `json:"current"`
	// Complete says that every board's present period holds all of its events.
	Complete bool      `json:"complete"`
	Problems []Problem `json:"problems"`
	// Notes are worth knowing, and need no operator now.
	Notes      []string                   `json:"notes"`
	Instances  int                        `json:"instances"`
	Lag        int64                      `json:"lag"`
	Boards     []Board                    `json:"boards"`
	Partitions []consumer.PartitionStatus `json:"partitions"`
	Sources    []Source                   `json:"sources"`
	Nodes      []store.Node               `json:"redis"`
}

// Problem is something that needs an operator.
type Problem struct {
	What string `json:"what"`
	Do   string `json:"do"`
}

// Board is how one configured board stands.
type Board struct {
	Name     string           `json:"name"`
	Window   string           `json:"window"`
	Strategy ranking.Strategy `json:"strategy"`
	Period   string           `json:"period"`
	// CompleteFrom is zero if Redis does not list the board.
	CompleteFrom time.Time `json:"complete_from,omitzero"`
	Complete     bool      `json:"complete"`
	NextReady    bool      `json:"next_window_ready"`
}

// Source is the size of one ledger.
type Source struct {
	Name string `json:"name"`
	IDs  int64  `json:"ids"`
}

// fullShare is the share of maxmemory from which Redis counts as nearly full.
const fullShare = 0.9

// Gather reports what it can reach; a Redis or Kafka that is down is one of the problems.
func Gather(ctx context.Context, db *store.Store, admin *consumer.Admin) *Report {
	report := &Report{Problems: []Problem{}, Notes: []string{}, Boards: []Board{}, Sources: []Source{}, Nodes: []store.Node{}, Partitions: []consumer.PartitionStatus{}}
	if err := report.readRedis(ctx, db); err != nil {
		report.problem("Check Redis and the redis section of the configuration. The service waits, and loses nothing.", "Redis cannot be read: %v.", err)
	} else if err := report.readKafka(ctx, admin); err != nil {
		report.problem("Check Kafka and the kafka section of the configuration. The service waits, and loses nothing.", "Kafka cannot be read: %v.", err)
	}
	return report
}

func (r *Report) problem(do, what string, values ...any) {
	r.Problems = append(r.Problems, Problem{What: fmt.Sprintf(what, values...), Do: do})
}

func (r *Report) readRedis(ctx context.Context, db *store.Store) error {
	if err := db.Refresh(ctx); err != nil {
		return err
	}
	switch err := db.Writable(); {
	case errors.Is(err, store.ErrNoState):
		r.problem("Start `rollrank run`. After a wipe it builds the boards again from Kafka.", "%v.", err)
	case errors.Is(err, store.ErrRefused):
		r.problem("Run this with the configuration that is deployed.", "This configuration could not write: %v.", err)
	}
	r.Complete = true
	for i := range db.Options().Boards {
		r.readBoard(db, i)
	}
	sizes, err := db.LedgerSizes(ctx)
	if err != nil {
		return err
	}
	for i, size := range sizes {
		r.Sources = append(r.Sources, Source{Name: db.Options().Sources[i].Name, IDs: size})
	}
	if r.Nodes, err = db.Nodes(ctx); err != nil {
		return err
	}
	// Advice that cannot be had is no problem of the deployment's.
	if advice, _ := db.Imbalance(ctx); advice != "" {
		r.Notes = append(r.Notes, advice)
	}
	for _, node := range r.Nodes {
		if err := node.CheckEviction(); err != nil {
			r.problem("Change the policy now.", "%v.", err)
		}
		if node.LimitBytes > 0 && float64(node.UsedBytes) > fullShare*float64(node.LimitBytes) {
			r.problem("Raise maxmemory, or shorten dedup.window or keep. When it is full, counting waits.", "Redis at %s is nearly full.", node.Address)
		}
	}
	return nil
}

func (r *Report) readBoard(db *store.Store, number int) {
	board := &db.Options().Boards[number]
	period := board.PeriodAt(db.Now())
	state, listed := db.BoardProgress(number)
	start, _ := board.Bounds(period)
	// An all-time board with no campaign has no start of its own to fall short of.
	openEnded := board.Window.Unit == ranking.UnitAll && board.From.IsZero() && state.CompleteFrom.Equal(db.Origin().Since)
	covered := openEnded || !state.CompleteFrom.After(start) || !state.CompleteFrom.After(board.From)
	added := Board{
		Name: board.Name, Window: board.Window.String(), Strategy: board.Strategy, Period: board.Label(period), CompleteFrom: state.CompleteFrom.In(board.Zone),
		Complete: listed && covered && state.Built >= period, NextReady: listed && state.Built > period,
	}
	r.Boards, r.Complete = append(r.Boards, added), r.Complete && added.Complete
	if !listed && !errors.Is(db.Writable(), store.ErrNoState) {
		r.problem("Deploy this configuration, or take the board out of it if it was dropped.", "Redis does not list board %s as configured.", board.Name)
	} else if listed && state.Built < period {
		r.problem("Keep an instance running; it builds the missing windows in order.", "The present window of board %s is not built yet.", board.Name)
	}
}
