package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"rollrank/internal/dryrun"
	"rollrank/internal/test/testenv"
	"rollrank/ranking"
)

// No server is at these addresses.
const checkServers = `
kafka: {brokers: ["127.0.0.1:1"], group: g}
schema_registry: {url: "http://127.0.0.1:1"}
timezone: Asia/Shanghai
`

const checkRules = checkServers + `
redis: {url: "redis://127.0.0.1:1"}
sources:
  combos:
    topics: [combos]
    format: registry
    where: type != "chat"
    id: id
    time: at
    streak: {key: [combo], count: count}
    fields: {coins: increase * price}
  tips: {topics: [tips], id: 'kafka.headers["id"] ?? id', time: kafka.timestamp, fields: {coins: 'usd ?? ammount.usd'}}
boards:
  weekly: {window: 7d, member: to, score: coins, decimals: 2, banned: [bot]}
  rooms: {window: day, scope: room, member: to, score: coins, decimals: 2, until: 2023-12-26}
`

func runCheck(t *testing.T, config, input string, args ...string) (output string, code int) {
	t.Helper()
	var out strings.Builder
	args = append([]string{"check", "--config", testenv.WriteFile(t, "config.yaml", config)}, args...)
	code = execute(t.Context(), args, strings.NewReader(input), &out, &out)
	return out.String(), code
}

func TestCheckFollowsEventsThroughAFile(t *testing.T) {
	events := strings.Join([]string{
		"\ufeff" + `{"id":1,"at":1703462400,"to":"ada","room":9,"combo":"c","count":1,"price":2.55}`,
		`{"id":3,"at":1703462401,"to":"ada","combo":"c","count":3,"price":2.55}`,
		``,
		`{"id":2,"at":"2023-12-26","to":"ada","room":9,"combo":"c","count":2,"price":2.55}`,
		`{"id":"1","at":1703462400,"to":"ada","room":9,"combo":"c","count":1,"price":2.55}`,
		`{"type":"chat"}`,
		`{"id":4,"at":1703462400,"to":"bot","count":1,"price":1}`,
		`{"id":5,"at":"2023-12-01","to":"ada","count":2,"price":1}`,
		`{"id":6,"at":"2023-12-14","to":"ada","count":2,"price":1}`,
		`{"id":7,"at":1703462400,"to":"ada","count":1,"price":"free"}`,
		`{"id":8,`,
	}, "\r\n")
	const want = `line 1: applied, dated 2023-12-25T00:00:00Z
  weekly: sum 2.55 for "ada" in 7 keys, "weekly:20231225" to "weekly:20231231"
  rooms: sum 2.55 for "ada" in "rooms:9:20231225"
line 2: applied, dated 2023-12-25T00:00:01Z
  weekly: sum 5.10 for "ada" in 7 keys, "weekly:20231225" to "weekly:20231231"
  rooms: skipped: its member or scope is missing or empty
line 4: applied, dated 2023-12-25T16:00:00Z
  weekly: sum 0.00 for "ada" in 7 keys, "weekly:20231226" to "weekly:20240101"
  rooms: skipped: it is dated outside from and until
line 5: duplicate, dated 2023-12-25T00:00:00Z: its ID was counted on line 1
line 6: filtered: the source's where is false
line 7: filtered, dated 2023-12-25T00:00:00Z: campaigns and bans keep it off every board
  rooms: skipped: its member or scope is missing or empty
  weekly: skipped: "bot" is banned
line 8: expired, dated 2023-11-30T16:00:00Z: every period that it belongs to is past keep
  rooms: skipped: its member or scope is missing or empty
  weekly: skipped: 2.00 for "ada" is past keep
line 9: applied, dated 2023-12-13T16:00:00Z
  weekly: sum 2.00 for "ada" in 2 keys, "weekly:20231219" to "weekly:20231220"
  rooms: skipped: its member or scope is missing or empty
line 10: dead_lettered as bad_amount: boards.weekly.score (coins): "free" is not a number
line 11: dead_lettered as malformed: line 11 is not JSON: unexpected end of JSON input

4 applied, 1 duplicate, 2 filtered, 1 expired, 2 dead_lettered
note: --now DATE checks old events as if it were that day
rollrank: -: line 11 is not JSON: unexpected end of JSON input
`
	if got, code := runCheck(t, checkRules, events, "-", "--topic", "combos", "--now", "2023-12-26"); got != want || code != exitFailure {
		t.Errorf("exit status %d, and:\n%s", code, got)
	}
}

func TestCheckAnswers(t *testing.T) {
	const tip = `{"id":1,"to":"ada","room":9,"usd":5}`
	const printed = `{"topic":"tips","ts":1703462400000,"headers":["id","7"],"key":null,"payload":"{\"to\":\"ada\",\"usd\":5}"}`
	for _, c := range []struct {
		args, input, want string
		code              int
	}{
		{"", "", "board weekly: sum over 7d, in Asia/Shanghai", 0},
		{"--json", "", `{"sources":["combos","tips"],"boards":["weekly","rooms"]}`, 0},
		{"- --source tips", tip, "warning: source tips reads ammount.usd, which no event has\nwarning: source tips reads kafka.headers", 0},
		{"- --source tips --json", tip, `"unseen_paths":[{"source":"tips","path":"ammount.usd"}`, 0},
		{"- --source tips --strict", tip, "paths in no event: 2", exitFailure},
		{"- --source tips --row-field id", "To;USD\nada;5.25\nbo;1\n", `sum 5.25 for "ada"`, 0},
		{"- --kcat --now 2023-12-26", printed + "\n" + printed, "line 2: duplicate, dated 2023-12-25T00:00:00Z", 0},
		{"- --kcat", tip, "line 1 is not a record as kcat -J prints it", exitFailure},
		{"- --kcat", `{"topic":"other","payload":"{}"}`, "filtered: no source reads its topic", 0},
		{"-", tip, "--source (combos, tips)", exitUsage},
		{"- --source gifts", tip, "the sources are combos, tips", exitUsage},
		{"- --topic gifts", tip, "the topics are combos, tips", exitUsage},
		{"absent.jsonl --topic tips", "", "absent.jsonl", exitFailure},
	} {
		if got, code := runCheck(t, checkRules, c.input, strings.Fields(c.args)...); !strings.Contains(got, c.want) || code != c.code {
			t.Errorf("check %s exits %d with:\n%s", c.args, code, got)
		}
	}
	if got, code := runCheck(t, strings.Replace(checkRules, "time: at", "time: now()", 1), ""); code != exitUsage || !strings.Contains(got, "now() is refused") {
		t.Errorf("a bad expression exits %d with:\n%s", code, got)
	}
}

func TestCheckNamesClusterKeys(t *testing.T) {
	output, _ := runCheck(t, checkServers+`
redis: {url: "redis://127.0.0.1:1", mode: cluster, shards: 4}
sources: {gifts: {topics: [gifts], id: id, time: at}}
boards: {coins: {window: 2d, member: to, score: n}}
`, `{"id":1,"at":1703462400,"to":"ada","n":5}`, "-", "--json", "--now", "2023-12-26")
	var event dryrun.Event
	testenv.Must(t, json.NewDecoder(strings.NewReader(output)).Decode(&event))
	tag := fmt.Sprintf("{rollrank:%d}:", ranking.ShardOf(nil, []byte("ada"), 4))
	if len(event.Writes) != 1 || event.Writes[0].Units != 5 || !slices.Equal(event.Writes[0].Keys, []string{tag + "coins:20231225", tag + "coins:20231226"}) {
		t.Errorf("got %s", output)
	}
}

func TestCheckGivesEachBoardTheFirstCopyThatPassesItsWhere(t *testing.T) {
	config := checkServers + `
redis: {url: "redis://127.0.0.1:1"}
sources:
  orders: {topics: [orders], id: id, time: at, streak: {key: [id], count: count}}
boards:
  any: {window: all, member: to, score: increase * 10}
  paid: {window: all, member: to, score: increase * 10, where: state == "paid"}
`
	const event = `{"id":1,"at":1703462400,"to":"ada","count":%d,"state":%q}` + "\n"
	input := fmt.Sprintf(event+event+event+event, 2, "created", 5, "created", 5, "paid", 5, "paid")
	const want = `line 1: applied, dated 2023-12-25T00:00:00Z
  any: sum 20 for "ada" in "any:all"
line 2: applied, dated 2023-12-25T00:00:00Z
  any: sum 30 for "ada" in "any:all"
line 3: applied, dated 2023-12-25T00:00:00Z
  paid: sum 50 for "ada" in "paid:all"
  any: skipped: its ID was counted on line 2
line 4: duplicate, dated 2023-12-25T00:00:00Z: its ID was counted on line 3
`
	if output, _ := runCheck(t, config, input, "-"); !strings.HasPrefix(output, want) {
		t.Fatalf("got\n%s\nwant\n%s", output, want)
	}
}
