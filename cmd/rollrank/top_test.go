package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"rollrank/internal/config"
	"rollrank/internal/test/testenv"
	"rollrank/ranking"
	"rollrank/ranking/query"
	"rollrank/ranking/store"
)

const readingYAML = `
kafka: {brokers: [unused:9092], group: rollrank}
redis: {url: "%s"}
timezone: Asia/Shanghai
sources:
  gifts: {topics: [gifts], id: id, time: time}
boards:
  gifts: {window: 7d, member: member, score: value, decimals: %d, keep: forever}
`

// boardReader runs commands on a board of 25 December 2023.
type boardReader struct {
	t      *testing.T
	url    string
	config string
}

func newBoardReader(t *testing.T, since time.Time, entries ...redis.Z) boardReader {
	server := testenv.Redis(t)
	path := testenv.WriteFile(t, "config.yaml", fmt.Sprintf(readingYAML, server.URL, 2))
	cfg, err := config.Load(path)
	testenv.Must(t, err)
	db, err := store.Open(cfg.Store)
	testenv.Must(t, err)
	defer db.Close()
	testenv.Must(t, db.Register(t.Context(), store.Origin{Since: since}))
	testenv.Must(t, server.Client.ZAdd(t.Context(), "gifts:20231225", entries...).Err())
	return boardReader{t: t, url: server.URL, config: path}
}

func (r boardReader) run(command string, args ...string) testenv.Result {
	var stdout, stderr strings.Builder
	args = append([]string{command, "--config", r.config, "--at", "2023-12-25"}, args...)
	code := execute(r.t.Context(), args, strings.NewReader(""), &stdout, &stderr)
	return testenv.Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: code}
}

func TestTopRankAndExportPrintABoard(t *testing.T) {
	reader := newBoardReader(t, time.Unix(0, 0),
		redis.Z{Member: "小熊软糖", Score: 123456}, redis.Z{Member: "b", Score: 1530}, redis.Z{Member: "007", Score: 1530}, redis.Z{Member: "e\u0301🎁", Score: -5})
	const heading = "gifts, 2023-12-19 00:00 to 2023-12-26 00:00 CST, 4 members\n\n"
	for command, want := range map[string]string{
		"top gifts": heading +
			"RANK  MEMBER      SCORE\n" +
			"   1  小熊软糖  1234.56\n" +
			"   2  b           15.30\n" +
			"   3  007         15.30\n" +
			"   4  e\u0301🎁         -0.05\n",
		"top gifts --offset 2 -n 1 --ranking competition": heading + "RANK  MEMBER  SCORE\n   2  007     15.30\n",
		"top gifts --offset 4":                            heading + "Nobody to show.\n",
		"rank gifts b --around 1": heading +
			"RANK  MEMBER      SCORE\n" +
			"   1  小熊软糖  1234.56\n" +
			"   2  b           15.30  <\n" +
			"   3  007         15.30\n" +
			"\nRank 2 of 4, percentile 75, 1219.26 from the next rank.\n",
		"export gifts":                       "rank,member,score\n1,小熊软糖,1234.56\n2,b,15.30\n3,007,15.30\n4,e\u0301🎁,-0.05\n",
		"export gifts --bom --at 2023-12-01": "\ufeffrank,member,score\n",
		"export gifts --json --ranking competition": `{"rank":1,"member":"小熊软糖","score":1234.56}` + "\n" + `{"rank":2,"member":"b","score":15.30}` + "\n" +
			`{"rank":2,"member":"007","score":15.30}` + "\n" + `{"rank":4,"member":"` + "e\u0301🎁" + `","score":-0.05}` + "\n",
	} {
		words := strings.Fields(command)
		if got := reader.run(words[0], words[1:]...); got != (testenv.Result{Stdout: want}) {
			t.Errorf("%s: exit %d, %s\n%s\nwant\n%s", command, got.Code, got.Stderr, got.Stdout, want)
		}
	}
	if got := reader.run("rank", "gifts", "007", "--json").Stdout; !strings.Contains(got, `"rank":3,"member":"007","score":15.30,`) {
		t.Errorf("rank --json printed %s", got)
	}
}

func TestACampaignIsHeadedByItsDates(t *testing.T) {
	from, until := time.Date(2030, 12, 1, 0, 0, 0, 0, time.UTC), time.Date(2031, 1, 1, 0, 0, 0, 0, time.UTC)
	for want, board := range map[string]ranking.Board{
		"all time":                                 {},
		"from 2030-12-01 00:00 UTC":                {From: from},
		"until 2031-01-01 00:00 UTC":               {Until: until},
		"2030-12-01 00:00 to 2031-01-01 00:00 UTC": {From: from, Until: until},
	} {
		board.Window.Unit = ranking.UnitAll
		start, end := board.Bounds(0)
		if got := formatSpan(query.Span{Label: board.Label(0), Start: start, End: end}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestReadingCommandsSayWhatIsWrong(t *testing.T) {
	reader := newBoardReader(t, time.Date(2023, 12, 21, 0, 0, 0, 0, time.UTC), redis.Z{Member: "a"})
	changed := testenv.WriteFile(t, "changed.yaml", fmt.Sprintf(readingYAML, reader.url, 0))
	for _, c := range []struct {
		args  []string
		code  int
		cause string
	}{
		{[]string{"top", "gift"}, 2, "the boards are gifts"},
		{[]string{"top", "gifts", "--limit", "5000"}, 2, "from 1 to 1000"},
		{[]string{"top", "gifts", "--config", changed}, 2, "other settings"},
		{[]string{"rank", "gifts"}, 2, "missing MEMBER"},
		{[]string{"rank", "gifts", "b"}, 1, `"b" is not on board gifts`},
		{[]string{"export", "gifts", "--at", "25/12/2023"}, 2, "at must be a date"},
		{[]string{"export", "gifts", "--format", "xlsx"}, 2, "csv or jsonl"},
	} {
		if got := reader.run(c.args[0], c.args[1:]...); got.Code != c.code || got.Stdout != "" || !strings.Contains(got.Stderr, c.cause) {
			t.Errorf("%v: got %+v, want exit %d about %q", c.args, got, c.code, c.cause)
		}
	}
	const notice = "Events before 2023-12-21 08:00 CST may be missing."
	if top, export := reader.run("top", "gifts"), reader.run("export", "gifts"); !strings.Contains(top.Stdout, notice) || !strings.Contains(export.Stderr, notice) {
		t.Errorf("an incomplete period is not pointed out: %+v, %+v", top, export)
	}
}

func TestMembersStayTextInATerminalAndASpreadsheet(t *testing.T) {
	members := [][2]string{
		{"=1+1", "'=1+1"}, {"+1", "'+1"}, {"-1+1", "'-1+1"}, {"@SUM(A1)", "'@SUM(A1)"}, {"  =1", "'  =1"}, {"＝1", "'＝1"},
		{"a;=1", "a;'=1"}, {"\t=1", `\t=1`}, {"a\n=1", "a\n'=1"}, {"a-b@c", "a-b@c"}, {`say "hi", twice`, `say "hi", twice`},
		{"\x1b[2J\r", `\x1b[2J\r`}, {"\u009b2J\x7f", `\u009b2J\x7f`}, {"abc\u202e", `abc\u202e`},
	}
	var entries []redis.Z
	for i, member := range members {
		entries = append(entries, redis.Z{Member: member[0], Score: float64(-i)})
	}
	reader := newBoardReader(t, time.Time{}, entries...)
	for _, args := range [][]string{
		{"top", "gifts", "-n", "50"}, {"top", "gifts", "-n", "50", "--json"}, {"rank", "gifts", "+1", "--around", "50"},
		{"rank", "gifts", "+1", "--around", "50", "--json"}, {"export", "gifts"}, {"export", "gifts", "--json"},
	} {
		if got := reader.run(args[0], args[1:]...).Stdout; !strings.Contains(got, "abc") || strings.ContainsAny(got, "\x1b\r\t\x7f\u009b\u202e") {
			t.Errorf("%v printed %q", args, got)
		}
	}
	table, err := csv.NewReader(strings.NewReader(reader.run("export", "gifts").Stdout)).ReadAll()
	testenv.Must(t, err)
	lines := slices.Collect(strings.Lines(reader.run("export", "gifts", "--format", "jsonl").Stdout))
	for i, member := range members {
		var exact struct{ Member string }
		testenv.Must(t, json.Unmarshal([]byte(lines[i]), &exact))
		if exact.Member != member[0] || table[i+1][1] != member[1] {
			t.Errorf("%q is %q in JSON and %q in CSV, want %q there", member[0], exact.Member, table[i+1][1], member[1])
		}
	}
}
