package main

import (
	_ "embed"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

//go:embed count.lua
var countSource string

var countScript = redis.NewScript(countSource)

// call is the keys and arguments of count.lua.
type call struct {
	keys []string
	args []any
}

type board struct {
	name string
	days int
	// gifters ranks who gave, instead of who received.
	gifters, byRoom bool
	// ties is for a board of one day.
	ties bool
}

const millisPerDay = 24 * 60 * 60 * 1000

type planner struct {
	zone   *time.Location
	boards []board
	labels map[int64]string
}

func newPlanner(zone *time.Location) *planner {
	p := &planner{zone: zone, boards: []board{{name: "gift_list_cache", days: *days}}, labels: map[int64]string{}}
	if *fourBoards {
		p.boards = append(p.boards,
			board{name: "gifters", days: 1, gifters: true},
			board{name: "rooms", days: 1, gifters: true, byRoom: true},
			board{name: "today", days: 1, ties: true})
	}
	return p
}

func (p *planner) plan(shard int, gifts []gift) call {
	tag, streaks := "", *format == "streak"
	if *shards > 1 {
		tag = fmt.Sprintf("{%s:%d}:", *namespace, shard)
	}
	c := call{keys: make([]string, 0, len(gifts)+*days), args: make([]any, 0, (2+3*len(p.boards))*(len(gifts)+2))}
	c.args = append(c.args, int(dedupWindow.Seconds()), len(gifts), streaks, len(p.boards))
	for _, b := range p.boards {
		c.args = append(c.args, b.days, b.ties)
	}
	for _, g := range gifts {
		c.keys = append(c.keys, tag+"seen:"+g.ID)
	}
	if streaks {
		for _, g := range gifts {
			c.keys = append(c.keys, tag+"streak:"+g.Streak)
		}
	}

	firstKeys := map[keyRun]int{}
	for _, g := range gifts {
		c.args = append(c.args, g.Value)
		if streaks {
			c.args = append(c.args, g.Count)
		}
		_, offset := time.UnixMilli(g.Millis).In(p.zone).Zone()
		local := g.Millis + int64(offset)*1000
		for _, b := range p.boards {
			run, member := keyRun{board: b.name, day: local / millisPerDay}, g.Anchor
			if b.byRoom {
				run.scope = g.Room + ":"
			}
			if b.gifters {
				member = g.User
			}
			if firstKeys[run] == 0 {
				firstKeys[run] = len(c.keys) + 1
				for later := range int64(b.days) {
					c.keys = append(c.keys, tag+b.name+":"+run.scope+p.label(run.day+later))
				}
			}
			c.args = append(c.args, firstKeys[run], member)
			if b.ties {
				// A day's milliseconds fit in 27 bits.
				c.args = append(c.args, float64(millisPerDay-local%millisPerDay)/(1<<27))
			}
		}
	}
	return c
}

// keyRun is the keys that a day's events count on, which a call lists once.
type keyRun struct {
	board, scope string
	day          int64
}

func (p *planner) label(day int64) string {
	if p.labels[day] == "" {
		p.labels[day] = time.UnixMilli(day * millisPerDay).UTC().Format("20060102")
	}
	return p.labels[day]
}
