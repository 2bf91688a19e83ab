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
	// members follows Options.Boards.
	members []map[string]struct{}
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
	b := Bans{members: make([]map[string]struct{}, len(boards))}
	var identity []byte
	for i := range boards {
		b.members[i] = map[string]struct{}{}
		for _, member := range boards[i].Banned {
			b.members[i][member] = struct{}{}
		}
		for members := range slices.Chunk(slices.Sorted(maps.Keys(b.members[i])), membersPerRemoval) {
			b.Passes = append(b.Passes, BanPass{Board: i, Members: members})
			identity = fmt.Appendf(identity, "%s%q", boards[i].Name, members)
		}
	}
	b.Goal = fmt.Sprintf("%x|", ranking.FingerprintOf(identity))
	return b
}

// Has reports whether a board bans a member.
func (b *Bans) Has(board int, member []byte) bool {
	_, banned := b.members[board][string(member)]
	return banned
}
