package ranking

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const membersPerRemoval = 1000

// bans are the members that this configuration keeps off its boards.
type bans struct {
	// members follows Options.Boards.
	members []map[string]struct{}
	// passes are the walks over a board's sets that remove them all.
	passes []banPass
	// goal names these bans in the progress of the job that removes them.
	goal string
}

type banPass struct {
	board   int
	members []string
}

type banPlace struct {
	Place  string `json:"place"`
	Bucket bool   `json:"bucket"`
}

func newBans(boards []Board) bans {
	b := bans{members: make([]map[string]struct{}, len(boards))}
	var identity []byte
	for i := range boards {
		b.members[i] = map[string]struct{}{}
		for _, member := range boards[i].Banned {
			b.members[i][member] = struct{}{}
		}
		for members := range slices.Chunk(slices.Sorted(maps.Keys(b.members[i])), membersPerRemoval) {
			b.passes = append(b.passes, banPass{board: i, members: members})
			identity = fmt.Appendf(identity, "%s%q", boards[i].Name, members)
		}
	}
	b.goal = fmt.Sprintf("%x|", FingerprintOf(identity))
	return b
}

func (b *bans) has(board int, member []byte) bool {
	_, banned := b.members[board][string(member)]
	return banned
}

// removeBanned walks every set once for each change of the bans. Buckets and
// older windows come first, so the builder cannot copy a member behind the walk.
// Its places are '<pass> <the last entry done>'.
func (sh *shard) removeBanned(ctx context.Context, current *view) error {
	passes := sh.store.bans.passes
	if len(passes) == 0 {
		return nil
	}
	job, err := sh.resumeJob(ctx, current, "bans", sh.store.bans.goal)
	for err == nil {
		number, reached, _ := strings.Cut(job.place(), " ")
		pass, _ := strconv.Atoi(number)
		if pass >= len(passes) {
			return nil
		}
		board := &sh.store.options.Boards[passes[pass].board]
		var sets []setRef
		if sets, err = sh.listSets(ctx, board.Name, setsPerRemoval, wholeIndex.after(reached)); err != nil {
			return err
		}
		keys, places := []string{sh.keys.state()}, []banPlace{}
		for _, set := range sets {
			keys = sh.keys.appendSet(keys, board, set)
			places = append(places, banPlace{Place: fmt.Sprintf("%d %s", pass, set.indexEntry()), Bucket: set.kind == bucketSet})
		}
		if len(sets) == 0 {
			places = append(places, banPlace{Place: strconv.Itoa(pass + 1)})
		}
		arguments := []any{board.keysPerSet(), toJSON(places)}
		for _, member := range passes[pass].members {
			arguments = append(arguments, member)
		}
		err = job.step(ctx, removeMembers, keys, arguments...)
	}
	return err
}
