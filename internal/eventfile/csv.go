package eventfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/transform"
)

// table reads CSV rows as JSON objects whose values are all strings.
type table struct {
	reader *csv.Reader
	// budget ends a row that an unclosed quote has made endless.
	budget  *io.LimitedReader
	layout  layout
	columns []column
	notes   []string
	json    []byte
	line    int
	// ahead is a row that was read to see whether the one before it was the last.
	ahead *csvRow
}

type csvRow struct {
	sampleRow
	err error
}

func newTable(text *bufio.Reader, options Options) (*table, error) {
	head, err := text.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	t := &table{budget: &io.LimitedReader{R: text}}
	if bytes.IndexByte(head, '\n') < 0 {
		head, t.budget.R = bytes.ReplaceAll(head, []byte{'\r'}, []byte{'\n'}), transform.NewReader(text, macLineEnds{})
	}
	if t.layout, err = findLayout(head, options); err != nil {
		return nil, err
	}
	// A title need not be valid CSV, so the header is found by its line.
	t.budget.N = MaxRowBytes
	lines := bufio.NewReaderSize(t.budget, headBytes)
	for range t.layout.header.line - 1 {
		if _, err := lines.ReadBytes('\n'); err != nil {
			return nil, err
		}
	}
	t.reader = newCSVReader(lines, t.layout.separator)
	t.reader.TrimLeadingSpace, t.reader.ReuseRecord = t.layout.spaced, true
	header := t.read()
	if header.err != nil {
		return nil, header.err
	}
	if t.layout.titled {
		t.notes = append(t.notes, fmt.Sprintf("the header is on line %d; the text above it is left out", header.line))
	}
	return t, t.nameColumns(header.cells[:extent(header.cells)], options)
}

// macLineEnds turns CR into LF, for a file that has no LF of its own.
type macLineEnds struct{ transform.NopResetter }

func (macLineEnds) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = transform.Nop.Transform(dst, src, atEOF)
	for i, symbol := range dst[:written] {
		if symbol == '\r' {
			dst[i] = '\n'
		}
	}
	return written, read, err
}

// read returns the next row that is not empty.
func (t *table) read() csvRow {
	if row := t.ahead; row != nil {
		t.ahead = nil
		return *row
	}
	skipped := t.layout.header.line - 1
	for {
		t.budget.N = MaxRowBytes
		cells, err := t.reader.Read()
		if t.budget.N == 0 {
			return csvRow{err: fmt.Errorf("the row after line %d %w: is a quote left open?", t.line, errRowTooLong)}
		}
		if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			t.line = skipped + fault.StartLine
			if fault.Line > fault.StartLine {
				// The rows that the quote swallowed cannot be told apart, so this ends the file.
				return csvRow{err: fmt.Errorf("line %d opens a quote that is not closed properly", t.line)}
			}
			return csvRow{sampleRow{line: t.line}, &LineError{t.line, errors.New(`has a stray quote: put the cell in quotes and double each " in it`)}}
		}
		if err != nil {
			return csvRow{err: err}
		}
		line, _ := t.reader.FieldPos(0)
		if t.line = skipped + line; extent(cells) > 0 {
			return csvRow{sampleRow: sampleRow{t.line, cells}}
		}
	}
}

var totalLabel = regexp.MustCompile(`^(?i:(grand )?totals?|sum|合计|总计)[:：]?$`)

func (t *table) next() (line int, json []byte, err error) {
	row := t.read()
	if row.err != nil {
		return row.line, nil, row.err
	}
	if totalLabel.MatchString(strings.TrimSpace(row.cells[0])) {
		row.cells = slices.Clone(row.cells)
		ahead := t.read()
		if t.ahead = &ahead; errors.Is(ahead.err, io.EOF) {
			return row.line, nil, &LineError{row.line, errors.New("looks like a row of totals, which is not an event: remove it")}
		}
	}
	if err := t.encode(row.cells); err != nil {
		return row.line, nil, &LineError{row.line, err}
	}
	return row.line, t.json, nil
}

func (t *table) encode(cells []string) error {
	if len(cells) < len(t.columns) || extent(cells) > len(t.columns) {
		return fmt.Errorf("has %d cells, but the header on line %d has %d: a cell that holds %q needs quotes, and an empty one its separator",
			len(cells), t.layout.header.line, len(t.columns), t.layout.separator)
	}
	t.json = append(t.json[:0], '{')
	for i, column := range t.columns {
		cell := cells[i]
		if column.rewrite != nil && !isEmpty(cell) {
			var err error
			if cell, err = column.rewrite(cell); err != nil {
				return fmt.Errorf("has %.40q under %s, %w", cells[i], column.name, err)
			}
		}
		t.json = append(appendString(append(t.json, column.key...), cell), ',')
	}
	t.json[len(t.json)-1] = '}'
	return nil
}
