package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"rollrank/internal/dryrun"
	"rollrank/internal/mapping"
	"rollrank/ranking/store"
)

func printConfigCheck(cmd *cobra.Command, options store.Options, asJSON bool) error {
	var names struct {
		Sources []string `json:"sources"`
		Boards  []string `json:"boards"`
	}
	var text strings.Builder
	for _, source := range options.Sources {
		names.Sources = append(names.Sources, source.Name)
		fmt.Fprintf(&text, "source %s: %s\n", source.Name, strings.Join(source.Topics, ", "))
	}
	for _, board := range options.Boards {
		names.Boards = append(names.Boards, board.Name)
		fmt.Fprintf(&text, "board %s: %s over %s, in %s\n", board.Name, board.Op, board.Window, board.Zone)
	}
	if asJSON {
		return printJSON(cmd, names)
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "The configuration is valid.\n%s", &text)
	return err
}

// checkReport prints verdicts as they come. Its writer keeps any error for flush.
type checkReport struct {
	out *bufio.Writer
	// json is nil for text.
	json   *json.Encoder
	counts map[dryrun.Outcome]int
}

var checkOutcomes = []dryrun.Outcome{dryrun.Applied, dryrun.Duplicate, dryrun.Filtered, dryrun.Expired, dryrun.DeadLettered}

func newCheckReport(out io.Writer, asJSON bool) *checkReport {
	report := &checkReport{out: bufio.NewWriter(out), counts: map[dryrun.Outcome]int{}}
	for _, outcome := range checkOutcomes {
		report.counts[outcome] = 0
	}
	if asJSON {
		report.json = json.NewEncoder(report.out)
		report.json.SetEscapeHTML(false)
	}
	return report
}

func (r *checkReport) printf(format string, args ...any) { _, _ = fmt.Fprintf(r.out, format, args...) }

func (r *checkReport) flush() error { return r.out.Flush() }

func (r *checkReport) add(event dryrun.Event) {
	r.counts[event.Outcome]++
	if r.json != nil {
		_ = r.json.Encode(event)
		return
	}
	r.printf("line %d: %s", event.Line, event.Outcome)
	if event.Reason != "" {
		r.printf(" as %s", event.Reason)
	}
	if !event.Time.IsZero() {
		r.printf(", dated %s", event.Time.Format(time.RFC3339Nano))
	}
	if event.Cause != "" {
		r.printf(": %s", event.Cause)
	}
	r.printf("\n")
	for _, write := range event.Writes {
		r.printf("  %s: %s %s for %q in %s\n", write.Board, write.Op, write.Amount, write.Member, keyRange(write.Keys))
	}
	for _, skip := range event.Skips {
		r.printf("  %s: skipped: %s\n", skip.Board, skip.Cause)
	}
}

// keyRange escapes the keys, because a scope may hold control characters.
func keyRange(keys []string) string {
	first, last := strconv.Quote(keys[0]), strconv.Quote(keys[len(keys)-1])
	if len(keys) == 1 {
		return first
	}
	return fmt.Sprintf("%d keys, %s to %s", len(keys), first, last)
}

func (r *checkReport) finish(unseen []mapping.UnseenPath) error {
	if r.json != nil {
		err := r.json.Encode(struct {
			Counts map[dryrun.Outcome]int `json:"summary"`
			Unseen []mapping.UnseenPath   `json:"unseen_paths"`
		}{r.counts, append([]mapping.UnseenPath{}, unseen...)})
		return cmp.Or(err, r.flush())
	}
	var counts []string
	for _, outcome := range checkOutcomes {
		counts = append(counts, fmt.Sprintf("%d %s", r.counts[outcome], outcome))
	}
	r.printf("\n%s\n", strings.Join(counts, ", "))
	for _, path := range unseen {
		r.printf("warning: source %s reads %s, which no event has", path.Source, path.Path)
		if strings.HasPrefix(path.Path, "kafka.") {
			r.printf(" (--kcat reads keys and headers)")
		}
		r.printf("\n")
	}
	if r.counts[dryrun.Expired] > 0 {
		r.printf("note: --now DATE checks old events as if it were that day\n")
	}
	return r.flush()
}
