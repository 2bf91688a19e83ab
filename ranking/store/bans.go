package store

import (
	"fmt"
	"maps"
	"slices"

	"rollrank/ranking"
)

const membersPerRemoval = 1000

// Bans are the members that this configuration keeps off its boards.
type Bans struct {
	// Passes are the walks over a board's sets that remove them all.
	Passes []BanPass
	// Goal names these bans in the progress of the job that removes them.
	Goal string
}

// BanPass is as many of a board's banned members as one call removes.
type BanPass struct {
	Board   int
	Members []string
}

func newBans(boards []ranking.Board) Bans {
	var b Bans
	var identity []byte
	for i := range boards {
		for members := range slices.Chunk(slices.Sorted(maps.Keys(boards[i].Banned)), membersPerRemoval) {
			b.Passes = append(b.Passes, BanPass{Board: i, Members: members})
			identity = fmt.Appendf(identity, "%s%q", boards[i].Name, members)
		}
	}
	b.Goal = fmt.Sprintf("%x|", ranking.FingerprintOf(identity))
	return b
}
