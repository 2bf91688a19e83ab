package ranking

import (
	"maps"
	"testing"

	"pgregory.net/rapid"
)

func TestSumsHaveEachCellOnceAndInOrder(t *testing.T) {
	t.Parallel()
	type key struct {
		scope, member string
		period        Period
	}
	rapid.Check(t, func(t *rapid.T) {
		sums, want := NewSums(OpSum), map[key]int64{}
		for range rapid.IntRange(0, 300).Draw(t, "amounts") {
			at := key{rapid.SampledFrom([]string{"", "a", "ab"}).Draw(t, "scope"), rapid.StringMatching("[ab]{1,5}").Draw(t, "member"), Period(rapid.IntRange(-1, 3).Draw(t, "period"))}
			amount := rapid.Int64Range(-9, 9).Draw(t, "amount")
			sums.Add([]byte(at.scope), []byte(at.member), at.period, amount, 0)
			want[at] += amount
		}
		cells, got, ended := sums.Sorted(), map[key]int64{}, map[key]bool{}
		var last key
		for i, cell := range cells {
			at := key{string(sums.ScopeName(cell.Member)), string(sums.MemberName(cell.Member)), cell.Period}
			scope, member := key{scope: at.scope}, key{scope: at.scope, member: at.member}
			sameScope := i > 0 && at.scope == last.scope
			if sameMember := sameScope && at.member == last.member; !sameScope && ended[scope] || !sameMember && ended[member] || sameMember && at.period <= last.period {
				t.Fatalf("%v follows %v", at, last)
			}
			got[at], ended[scope], ended[member], last = cell.Points, true, true, at
		}
		if len(cells) != len(want) || !maps.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
