package eventfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// layout is how a CSV file is written, as its first rows show.
type layout struct {
	separator rune
	// spaced is set when a space follows each separator.
	spaced bool
	header sampleRow
	// titled is set when there is text above the header.
	titled bool
}

type sampleRow struct {
	line  int
	cells []string
}

const sampleRows = 100

func findLayout(head []byte, options Options) (layout, error) {
	if bytes.IndexByte(head, 0) >= 0 && !bytes.ContainsAny(head[:bytes.IndexByte(head, 0)], "\n") {
		return layout{}, errors.New("this is not a text file: unpack it, or save it as CSV UTF-8")
	}
	found := layout{separator: options.Separator}
	if found.separator == 0 {
		found.separator = findSeparator(head)
	}
	rows := sample(head, found.separator)
	if len(rows) == 0 {
		return layout{}, errors.New("the file is empty")
	}
	index, err := findHeader(rows, options.HeaderLine)
	if err != nil {
		return layout{}, fmt.Errorf("%w: put the column names first, or give their line with --header-line", err)
	}
	found.header, found.titled = rows[index], index > 0
	names := found.header.cells[1:extent(found.header.cells)]
	found.spaced = found.separator != '\t' && len(names) > 0 &&
		!slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, " ") })
	return found, nil
}

func newCSVReader(text io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(text)
	reader.Comma, reader.FieldsPerRecord = separator, -1
	return reader
}

// sample is the first rows that are not empty.
func sample(head []byte, separator rune) []sampleRow {
	reader := newCSVReader(bytes.NewReader(head), separator)
	reader.LazyQuotes = true
	var rows []sampleRow
	for len(rows) < sampleRows {
		cells, err := reader.Read()
		if err != nil {
			break
		}
		if line, _ := reader.FieldPos(0); extent(cells) > 0 {
			rows = append(rows, sampleRow{line, cells})
		}
	}
	return rows
}

// findSeparator picks the one that cuts the most rows into equally many cells.
func findSeparator(head []byte) rune {
	best, bestRows, bestWidth := ',', 0, 0
	for _, separator := range "\t;,|" {
		rowsByWidth := map[int]int{}
		for _, row := range sample(head, separator) {
			width := len(row.cells)
			rowsByWidth[width]++
			if rows := rowsByWidth[width]; width > 1 && (rows > bestRows || rows == bestRows && width > bestWidth) {
				best, bestRows, bestWidth = separator, rows, width
			}
		}
	}
	return best
}

var numberOrDate = regexp.MustCompile(`^[\s"]*[-+]?\d[\d.,:/ TZ+"-]*$`)

// findHeader picks the fullest row that holds no number or date, so that a
// title is passed over. It refuses to pass over anything that may be data.
func findHeader(rows []sampleRow, givenLine int) (int, error) {
	if givenLine != 0 {
		if index := slices.IndexFunc(rows, func(row sampleRow) bool { return row.line == givenLine }); index >= 0 {
			return index, nil
		}
		return 0, fmt.Errorf("line %d is empty, or not among the first %d rows", givenLine, sampleRows)
	}
	header, names := 0, 0
	for i, row := range rows {
		if filled(row.cells) > names && !slices.ContainsFunc(row.cells, numberOrDate.MatchString) {
			header, names = i, filled(row.cells)
		}
	}
	if names == 0 {
		return 0, errors.New("no row looks like a header")
	}
	for _, row := range rows[:header] {
		// A title has a cell or two. A row that is nearly full is a table's own.
		if count := filled(row.cells); count >= names || count > 2 && count == names-1 {
			return 0, fmt.Errorf("line %d looks like the header, but line %d above it looks like part of the table", rows[header].line, row.line)
		}
	}
	return header, nil
}

func isEmpty(cell string) bool { return strings.TrimSpace(cell) == "" }

// extent is the number of cells up to the last one that is not empty.
func extent(cells []string) int {
	count := len(cells)
	for count > 0 && isEmpty(cells[count-1]) {
		count--
	}
	return count
}

func filled(cells []string) int {
	count := 0
	for _, cell := range cells {
		if !isEmpty(cell) {
			count++
		}
	}
	return count
}
