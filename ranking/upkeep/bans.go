package upkeep

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"rollrank/lua"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

type banPlace struct {
	Place  string `json:"place"`
	Bucket bool   `json:"bucket"`
}

// removeBanned walks every set once for each change of the bans. Buckets and
// older windows come first, so the builder cannot copy a member behind the walk.
// Its places are '<pass> <the last entry done>'.
func (sh shard) removeBanned(ctx context.Context, current *store.View) error {
	passes := sh.Store.Bans().Passes
	if len(passes) == 0 {
		return nil
	}
	job, err := sh.resumeJob(ctx, current, "bans", sh.Store.Bans().Goal)
	for err == nil {
		number, reached, _ := strings.Cut(job.place(), " ")
		pass, _ := strconv.Atoi(number)
		if pass >= len(passes) {
			return nil
		}
		board := &sh.Store.Options().Boards[passes[pass].Board]
		var sets []ranking.SetRef
		if sets, err = sh.ListSets(ctx, board.Name, setsPerRemoval, store.WholeIndex.After(reached)); err != nil {
			return err
		}
		keys, places := []string{sh.Keys.State()}, []banPlace{}
		for _, set := range sets {
			keys = sh.Keys.AppendSet(keys, board, set)
			places = append(places, banPlace{Place: fmt.Sprintf("%d %s", pass, set.IndexEntry()), Bucket: set.Kind == ranking.BucketSet})
		}
		if len(sets) == 0 {
			places = append(places, banPlace{Place: strconv.Itoa(pass + 1)})
		}
		arguments := []any{board.KeysPerSet(), store.ToJSON(places)}
		for _, member := range passes[pass].Members {
			arguments = append(arguments, member)
		}
		err = job.step(ctx, lua.RemoveMembers, keys, arguments...)
	}
	return err
}
