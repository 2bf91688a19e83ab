package consumer

import "testing"

func TestEveryBackloggedPartitionGetsItsTurnBesideTheCurrentOnes(t *testing.T) {
	t.Parallel()
	lags := map[string]map[int32]int64{
		"a": {0: backlogLag, 1: 5, 2: 10 * backlogLag}, "b": {0: backlogLag, 1: backlogLag}, "live": {0: 1},
	}
	type partition struct {
		topic  string
		number int32
	}
	var order fetchOrder
	turns := map[partition]int{}
	for range 18 * fetchesPerTurn {
		topics, partitions := order.prefer(lags, nil, nil)
		if topics[0] != "live" || partitions["a"][0] != 1 {
			t.Fatalf("a backlog goes before a current partition in %v, %v", topics, partitions)
		}
		topics, partitions = order.prefer(lags, nil, nil)
		turns[partition{topics[0], partitions[topics[0]][0]}]++
	}
	for _, behind := range []partition{{"a", 0}, {"a", 2}, {"b", 0}, {"b", 1}} {
		if turns[behind] < fetchesPerTurn {
			t.Errorf("%v went first in %d fetches", behind, turns[behind])
		}
	}
}
