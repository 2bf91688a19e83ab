package consumer

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
)

const (
	// fetchesPerTurn is how long one partition of a backlog goes first.
	fetchesPerTurn = 64
	// backlogLag is the lag, in records, from which a partition waits for its turn.
	backlogLag = 10_000
)

// fetchOrder has a backlog read one partition after another, not a little of
// each. Where records are keyed by member, a batch then holds many events of few
// members, and writes each of them once. Partitions that keep up lead every other fetch.
type fetchOrder struct {
	fetches atomic.Int64
}

// prefer is a kgo.PreferLagFn. A broker fills its reply in the order asked.
func (f *fetchOrder) prefer(lags map[string]map[int32]int64, _ []string, _ map[string][]int32) ([]string, map[string][]int32) {
	fetch := int(f.fetches.Add(1))
	// A batch larger than the fetch comes only for the first partition that has data.
	turn, backlogFirst := fetch/fetchesPerTurn, fetch%2 == 0
	partitions, worstLags := make(map[string][]int32, len(lags)), make(map[string]int64, len(lags))
	for topic, lag := range lags {
		partitions[topic] = inTurn(lag, turn/len(lags), backlogFirst)
		worstLags[topic] = 0
		for _, records := range lag {
			worstLags[topic] = max(worstLags[topic], records)
		}
	}
	return inTurn(worstLags, turn, backlogFirst), partitions
}

func inTurn[Name cmp.Ordered](lags map[Name]int64, turn int, backlogFirst bool) []Name {
	names := slices.Sorted(maps.Keys(lags))
	var current, behind []Name
	for i := range names {
		if name := names[(turn+i)%len(names)]; lags[name] < backlogLag {
			current = append(current, name)
		} else {
			behind = append(behind, name)
		}
	}
	if backlogFirst {
		return append(behind, current...)
	}
	return append(current, behind...)
}
