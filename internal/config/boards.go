package config

import (
	"encoding/csv"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"rollrank/internal/eventfile"
	"rollrank/internal/mapping"
	"rollrank/ranking"
)

const (
	maxBoards   = 250
	maxDecimals = 9
	maxBanned   = 100_000
	defaultKeep = 7 * day
)

func readBoards(v value, zone *time.Location, namespace string) (boards []ranking.Board, rules []mapping.Board) {
	for _, entry := range v.required("{top_streamers: {window: 7d, member: anchor_id, score: value}}").namedEntries(maxBoards) {
		if entry.name == namespace {
			entry.fail("is also redis.namespace, so its keys would mix with the service's own: rename one")
		}
		keys := entry.section("window", "member", "score", "op", "order", "ties", "decimals", "scope",
			"where", "sources", "timezone", "from", "until", "banned", "keep", "strategy")
		board := readBoard(keys, zone)
		boards = append(boards, board)
		rules = append(rules, mapping.Board{
			Name: board.Name, Op: board.Op, Decimals: board.Decimals,
			Member:  keys.get("member").required("anchor_id").text(""),
			Score:   keys.get("score").required("value").text(""),
			Scope:   keys.get("scope").text(""),
			Where:   keys.get("where").text(""),
			Sources: keys.get("sources").texts(),
		})
	}
	return boards, rules
}

func readBoard(keys section, zone *time.Location) ranking.Board {
	board := ranking.Board{
		Name:     keys.name,
		Zone:     keys.get("timezone").zone(zone),
		Op:       choose(keys.get("op"), ranking.OpSum, ranking.OpMax, ranking.OpMin, ranking.OpLatest),
		Order:    choose(keys.get("order"), ranking.OrderDesc, ranking.OrderAsc),
		Ties:     choose(keys.get("ties"), ranking.TiesMember, ranking.TiesFirst),
		Decimals: keys.get("decimals").integer(0, maxDecimals),
		Scoped:   keys.get("scope").present(),
		Banned:   readBanned(keys.get("banned")),
		Keep:     readKeep(keys.get("keep")),
	}
	if board.Op == ranking.OpMin && !keys.get("order").present() {
		board.Order = ranking.OrderAsc
	}
	board.Window, board.Strategy = readWindow(keys.get("window").required("7d"), keys.get("strategy"))
	board.From, board.Until = readCampaign(keys.get("from"), keys.get("until"), board.Zone)
	return board
}

func readWindow(window, strategy value) (ranking.Window, ranking.Strategy) {
	const auto ranking.Strategy = "auto"
	parsed, err := ranking.ParseWindow(strings.ToLower(window.text("")))
	if err != nil {
		window.fail("%v", err)
	} else if strategy.present() && !parsed.Rolling() {
		strategy.fail("is only for a rolling window of several days or hours: remove it")
	}
	if chosen := choose(strategy, auto, ranking.StrategyFanout, ranking.StrategyIncremental); chosen != auto {
		return parsed, chosen
	}
	return parsed, ranking.AutoStrategy(parsed)
}

func readCampaign(from, until value, zone *time.Location) (start, end time.Time) {
	start, end = from.instant(zone), until.instant(zone)
	if !start.IsZero() && !end.IsZero() && !start.Before(end) {
		until.fail("must be later than from: it is the first moment that does not count, so a campaign of one day ends on the next")
	}
	return start, end
}

func readKeep(v value) time.Duration {
	if strings.EqualFold(v.text(""), "forever") {
		return ranking.KeepForever
	}
	return v.duration(defaultKeep)
}

// readBanned takes a list of members, or the name of a file with one on each line.
func readBanned(v value) map[string]bool {
	var members []string
	switch {
	case !v.present() || isBlank(v.node):
	case v.node.Kind == yaml.ScalarNode:
		text, err := readText(v.path())
		if err != nil {
			v.fail("cannot read the file %q: %v; to ban one member, write a list, as in [1001]", v.text(""), err)
		}
		isTable := slices.Contains([]string{".csv", ".tsv"}, strings.ToLower(filepath.Ext(v.path())))
		if members, err = parseMembers(text, isTable); err != nil {
			v.fail("in the file %q, %v", v.text(""), err)
		}
	case len(v.node.Content) > 0:
		members = v.texts()
	}
	banned := map[string]bool{}
	for _, member := range members {
		banned[member] = true
	}
	if len(banned) > maxBanned {
		v.fail("has %d members: the limit is %d", len(banned), maxBanned)
	}
	return banned
}

// parseMembers refuses the lines that would look like a ban and match nobody.
func parseMembers(text string, isTable bool) ([]string, error) {
	var members []string
	for i, line := range strings.Split(lineEnds.Replace(text), "\n") {
		member := strings.TrimSpace(line)
		if isTable && member != "" {
			cells, err := csv.NewReader(strings.NewReader(member)).Read()
			if err != nil || len(cells) > 1 || member[0] != '"' && strings.ContainsAny(member, ";\t") {
				return nil, fmt.Errorf("line %d is not a single cell: keep only the column of members", i+1)
			}
			member = strings.TrimSpace(cells[0])
		}
		if eventfile.IsShortenedNumber(member) {
			return nil, fmt.Errorf("line %d has %s, a long number that a spreadsheet has cut short: save the column as text", i+1, member)
		}
		if member != "" {
			members = append(members, member)
		}
	}
	return members, nil
}
