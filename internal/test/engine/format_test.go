package engine

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
	"rollrank/lua"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

var recordFormat = flag.Bool("record-format", false, "write the sample of the present format, which must not exist yet")

// formatSample is a deployment with one of everything that a format stores. A released sample never changes.
func formatSample(t *testing.T, server *testenv.RedisServer, version string) (*rig, []model.Event) {
	boards := []ranking.Board{plainBoard("plain", "2d"), incrementalBoard("best", ranking.OpMax, true)}
	if version != "1" {
		for i := range 8 {
			boards = append(boards, plainBoard(fmt.Sprint("where_", i), "day"))
		}
	}
	r := newRig(t, server, boards...)
	gifts := r.crowd("e", 2)
	frame := r.gift("frame", "m0", 10, christmas.Add(-oneDay))
	frame.Streak, frame.Entries[0].PerIncrease = &model.Streak{Key: "combo", Count: 3}, true
	gifts = append(gifts, frame)
	testenv.Must(t, r.writeAt(t.Context(), gifts))
	r.wait(7 * time.Hour)
	r.upkeep()
	if version != "1" {
		// These leave a list that is scored in part.
		pending := append(r.crowd("pending", 60), r.frame("m1", 2, christmas))
		ctx, kill := context.WithCancel(t.Context())
		writer := r.own(r.store)
		testenv.Must(t, writer.leavePending(ctx, pending))
		r.beforeScript = killFrom(lua.AddScores, 2, kill)
		_, _ = writer.Score(ctx)
		gifts, r.beforeScript = append(gifts, pending...), nil
	}
	r.addToModel(gifts)
	return r, gifts
}

// dump has a line of quoted type, key, name and value for each field or member.
func dump(t *testing.T, server *testenv.RedisServer) []byte {
	var text []byte
	for _, key := range slices.Sorted(slices.Values(server.Client.Keys(t.Context(), "*").Val())) {
		kind, values := server.Client.Type(t.Context(), key).Val(), map[string]string{}
		switch kind {
		case "hash":
			values = server.Client.HGetAll(t.Context(), key).Val()
		case "zset":
			for _, member := range server.Client.ZRangeWithScores(t.Context(), key, 0, -1).Val() {
				values[fmt.Sprint(member.Member)] = fmt.Sprint(member.Score)
			}
		case "list":
			for i, element := range server.Client.LRange(t.Context(), key, 0, -1).Val() {
				values[fmt.Sprintf("%03d", i)] = element
			}
		case "string":
			// A page is mostly zeros, so it is given by the pieces that are not, and its last.
			page := server.Client.Get(t.Context(), key).Val()
			for at := 0; at < len(page); at += 12 {
				if piece := page[at : at+12]; strings.Trim(piece, "\x00") != "" || at+12 == len(page) {
					values[strconv.Itoa(at)] = piece
				}
			}
		}
		for _, name := range slices.Sorted(maps.Keys(values)) {
			text = fmt.Appendf(text, "%q %q %q %+q\n", kind, key, name, values[name])
		}
	}
	return text
}

func loadSample(t *testing.T, server *testenv.RedisServer, version string) {
	sample, err := os.ReadFile("testdata/format-" + version + ".txt")
	testenv.Must(t, err)
	for line := range strings.Lines(string(sample)) {
		var kind, key, name, value string
		_, err := fmt.Sscanf(line, "%q %q %q %q", &kind, &key, &name, &value)
		testenv.Must(t, err)
		command := map[string][]any{
			"hash": {"HSET", key, name, value}, "zset": {"ZADD", key, value, name}, "list": {"RPUSH", key, value}, "string": {"SETRANGE", key, name, value},
		}[kind]
		testenv.Must(t, server.Client.Do(t.Context(), command...).Err())
	}
}

func TestEveryReleasedFormatOpensWhole(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	if path := "testdata/format-" + store.FormatVersion + ".txt"; *recordFormat {
		if _, err := os.Stat(path); err == nil {
			t.Fatalf("%s exists: a change of format needs a new version and a migration", path)
		}
		formatSample(t, server, store.FormatVersion)
		testenv.Must(t, os.WriteFile(path, dump(t, server), 0o600))
	}
	for _, version := range []string{"1", "2"} {
		testenv.Must(t, server.Client.FlushAll(t.Context()).Err())
		r, gifts := formatSample(t, server, version)
		testenv.Must(t, server.Client.FlushAll(t.Context()).Err())
		loadSample(t, server, version)

		testenv.Must(t, r.restart())
		r.own(r.store)
		r.wantOffset(int64(len(gifts)))
		r.check()
		later := gifts[2]
		later.Streak = &model.Streak{Key: "combo", Count: 5}
		r.count(append(gifts, later)...)
		for range 6 {
			r.wait(oneDay)
			r.check()
		}
	}
}

func TestShardsAreChosenAsWhenTheyWereStored(t *testing.T) {
	t.Parallel()
	got := []int{ranking.ShardOf(nil, []byte("42"), 256), ranking.ShardOf([]byte("room"), []byte("42"), 256), ranking.ShardOf(nil, []byte("room"), 256)}
	if want := []int{145, 227, 227}; !slices.Equal(got, want) {
		t.Fatalf("the shards are %v, want %v", got, want)
	}
}
