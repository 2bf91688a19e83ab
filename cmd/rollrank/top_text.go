package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"

	"rollrank/ranking/query"
)

const noMark = -1

// formatRows lays rows out as a table, and points at the one whose index is marked.
func formatRows(rows []query.Row, marked int) string {
	if len(rows) == 0 {
		return "Nobody to show.\n"
	}
	const widestPadded = 48
	lines := [][3]string{{"RANK", "MEMBER", "SCORE"}}
	for _, row := range rows {
		lines = append(lines, [3]string{strconv.Itoa(row.Rank), printable(row.Member), row.Score.String()})
	}
	var widths [3]int
	for _, line := range lines {
		for column, cell := range line {
			widths[column] = max(widths[column], min(uniseg.StringWidth(cell), widestPadded))
		}
	}
	var table strings.Builder
	for i, line := range lines {
		padding := max(0, widths[1]-uniseg.StringWidth(line[1]))
		fmt.Fprintf(&table, "%*s  %s%*s  %*s", widths[0], line[0], line[1], padding, "", widths[2], line[2])
		if marked != noMark && i == marked+1 {
			table.WriteString("  <")
		}
		table.WriteByte('\n')
	}
	return table.String()
}

// steersTerminal reports whether a character moves the cursor, starts an escape sequence or reorders a line.
func steersTerminal(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// printable spells out what would steer a terminal, as in \x1b.
func printable(text string) string {
	var safe strings.Builder
	safe.Grow(len(text))
	for _, r := range text {
		if steersTerminal(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// newMemberEncoder writes JSON lines that are safe on a terminal and decode to the exact text.
func newMemberEncoder(out io.Writer) *json.Encoder {
	encoder := json.NewEncoder(jsonControlEscaper{out})
	encoder.SetEscapeHTML(false)
	return encoder
}

// jsonControlEscaper escapes the controls that JSON allows raw. An encoder writes whole values to it.
type jsonControlEscaper struct{ out io.Writer }

func (e jsonControlEscaper) Write(line []byte) (int, error) {
	raw := func(r rune) bool { return r != '\n' && steersTerminal(r) }
	escaped := line
	if bytes.ContainsFunc(line, raw) {
		escaped = nil
		for _, r := range string(line) {
			if raw(r) {
				escaped = fmt.Appendf(escaped, `\u%04x`, r)
			} else {
				escaped = append(escaped, string(r)...)
			}
		}
	}
	_, err := e.out.Write(escaped)
	return len(line), err
}
