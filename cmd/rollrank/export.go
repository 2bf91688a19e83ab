package main

import (
	"bufio"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"rollrank/ranking/query"
)

const (
	exportCSV   = "csv"
	exportJSONL = "jsonl"
)

func newExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export BOARD",
		Short: "Write a whole board as CSV or JSON Lines",
		Long: "Writes every member of a board once, in rank order, without holding up Redis.\n" +
			"If the board changes meanwhile, each score is one that its member had during the export.",
		Example: "  rollrank export gift_list_cache --at 2023-12-25 > winners.csv\n  rollrank export gift_list_cache --json",
		Args:    namedArgs("BOARD"),
	}
	format := cmd.Flags().String("format", exportCSV, "csv, which is safe in a spreadsheet, or jsonl, which keeps members exactly")
	withBOM := cmd.Flags().Bool("bom", false, "start the CSV with the mark by which Excel recognises UTF-8")
	asJSON := addJSONFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("format", "json")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("format", completeWords(exportCSV, exportJSONL)))
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *asJSON {
			*format = exportJSONL
		}
		switch {
		case *format != exportCSV && *format != exportJSONL:
			return usagef("--format must be %s or %s, not %q", exportCSV, exportJSONL, *format)
		case *format != exportCSV && *withBOM:
			return usagef("--bom is for CSV only")
		default:
			return nil
		}
	}
	readsBoard(cmd, func(boards *query.Reader, asked query.Query, _ []string) error {
		// A refused export leaves its header in the buffer, and so prints nothing.
		out := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
		encoder := newMemberEncoder(out)
		write := func(row query.Row) error { return encoder.Encode(row) }
		if *format == exportCSV {
			write = startCSV(out, *withBOM, isTerminal(cmd.OutOrStdout()))
		}
		heading, err := boards.Export(cmd.Context(), asked, write)
		if err != nil {
			return err
		}
		flushErr := out.Flush()
		_, err = io.WriteString(cmd.ErrOrStderr(), incompleteNotice(heading))
		return errors.Join(flushErr, err)
	})
	return cmd
}

// startCSV writes the header. The caller flushes out, which keeps any error.
func startCSV(out *bufio.Writer, withBOM, toTerminal bool) func(query.Row) error {
	if withBOM {
		_, _ = out.WriteRune('\ufeff')
	}
	// Given a bufio.Writer, this adds no buffer of its own.
	table := csv.NewWriter(out)
	_ = table.Write([]string{"rank", "member", "score"})
	return func(row query.Row) error {
		return table.Write([]string{strconv.Itoa(row.Rank), spreadsheetText(row.Member, toTerminal), row.Score.String()})
	}
}

const formulaSigns = "=+-@＝＋－＠"

// A spreadsheet in a locale that separates by semicolons starts a cell after one, or after a line break.
var formulaStart = regexp.MustCompile(`(^|[;\n])([\s"]*[` + strings.Replace(formulaSigns, "-", `\-`, 1) + `])`)

// spreadsheetText puts an apostrophe before whatever a spreadsheet would run as a formula.
func spreadsheetText(member string, toTerminal bool) string {
	if toTerminal || !strings.Contains(member, "\n") {
		member = printable(member)
	} else {
		lines := strings.Split(member, "\n")
		for i := range lines {
			lines[i] = printable(lines[i])
		}
		member = strings.Join(lines, "\n")
	}
	// This spares most members, such as UUIDs, the slow search.
	first, _ := utf8.DecodeRuneInString(member)
	onePlainCell := unicode.In(first, unicode.Letter, unicode.Digit) && !strings.ContainsAny(member, ";\n")
	if onePlainCell || !strings.ContainsAny(member, formulaSigns) {
		return member
	}
	return formulaStart.ReplaceAllString(member, "$1'$2")
}
