// Package eventfile streams the rows of a JSON Lines or CSV file as JSON events.
package eventfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxRowBytes is the longest row that is read, far above what Kafka takes by default.
const MaxRowBytes = 16 << 20

var errRowTooLong = fmt.Errorf("is longer than %d MiB", MaxRowBytes>>20)

// Format is a kind of file.
type Format string

// The formats.
const (
	FormatJSONLines Format = "jsonl"
	FormatCSV       Format = "csv"
)

// FormatOf goes by a file's extension, and is empty when that says nothing.
func FormatOf(name string) Format {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".csv", ".tsv":
		return FormatCSV
	case ".jsonl", ".ndjson", ".json":
		return FormatJSONLines
	default:
		return ""
	}
}

// Options say how to read a file. The zero value suits most.
type Options struct {
	// Format is JSON Lines when empty and the file starts with { or [, and else CSV.
	Format Format
	// RowField names a field to add, which holds Event.Row.
	RowField string
	// Constants are text fields to add to every event.
	Constants map[string]string

	// The rest is for CSV. Separator and HeaderLine are found when they are zero.
	Separator  rune
	HeaderLine int
	// Fields are the names that the events' reader looks for. A column that
	// differs from one only in letter case or word separators takes that name.
	Fields []string
	// These name columns whose cells are rewritten: 1.234,5 as 1234.5, and
	// 01/02/2024 as 2024-02-01 or 2024-01-02. Other cells keep their text.
	DecimalComma, DayFirst, MonthFirst []string
	// DecimalPoint names columns in which 1.234 is a fraction and 1,234 a thousand.
	// Among the other Fields, 1.2E+18 is refused, as is 1.234 in a file with semicolons.
	DecimalPoint []string
}

// Event is one row.
type Event struct {
	// Line is where the row starts in the file.
	Line int
	// Row counts from 1, without titles, the header and empty rows, so that it
	// stays the same when a spreadsheet adds those.
	Row int
	// JSON belongs to the caller.
	JSON []byte
}

// LineError is a row that cannot be read. The rows after it still can.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d %v", e.Line, e.Err) }

func (e *LineError) Unwrap() error { return e.Err }

// rows is a file's format. A row is valid JSON, until the next call.
type rows interface {
	next() (line int, row []byte, err error)
}

// Reader reads one file.
type Reader struct {
	rows  rows
	count int
	notes []string
	// added names the added fields. prefix is their JSON, up to the row's number.
	added    []string
	prefix   []byte
	numbered bool
}

const headBytes = 64 << 10

// NewReader reads as far as the first rows, to learn the file's layout.
func NewReader(in io.Reader, options Options) (*Reader, error) {
	text := bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), headBytes)
	if options.Format == "" {
		options.Format = formatByContent(text)
	}
	reader := &Reader{}
	switch options.Format {
	case FormatCSV:
		table, err := newTable(text, options)
		if err != nil {
			return nil, err
		}
		reader.rows, reader.notes = table, table.notes
	case FormatJSONLines:
		if options.Separator != 0 || options.HeaderLine != 0 || len(slices.Concat(options.DecimalComma, options.DecimalPoint, options.DayFirst, options.MonthFirst)) > 0 {
			return nil, errors.New("the options for columns are for CSV, but this is read as JSON Lines")
		}
		reader.rows = newJSONLines(text)
	default:
		return nil, fmt.Errorf("%q is not a file format: use jsonl or csv", options.Format)
	}
	return reader, reader.planAdditions(options)
}

// formatByContent reads no further than it must, because a pipe may be slow.
func formatByContent(text *bufio.Reader) Format {
	for size := 1; ; size++ {
		head, err := text.Peek(size)
		if err != nil || head[size-1] == '{' || head[size-1] == '[' {
			return FormatJSONLines
		}
		if head[size-1] > ' ' {
			return FormatCSV
		}
	}
}

func (r *Reader) planAdditions(options Options) error {
	var fields [][]byte
	for _, name := range slices.Sorted(maps.Keys(options.Constants)) {
		r.added = append(r.added, name)
		fields = append(fields, appendString(appendKey(nil, name), options.Constants[name]))
	}
	if r.numbered = options.RowField != ""; r.numbered {
		if slices.Contains(r.added, options.RowField) {
			return fmt.Errorf("the field %q is added twice", options.RowField)
		}
		r.added = append(r.added, options.RowField)
		fields = append(fields, appendKey(nil, options.RowField))
	}
	r.prefix = append([]byte{'{'}, bytes.Join(fields, []byte{','})...)
	return nil
}

// Notes tell a person what was inferred about the file.
func (r *Reader) Notes() []string { return r.notes }

// Next returns io.EOF after the last row. With a *LineError, the Event still
// has its Line and Row and reading may go on. Any other error ends the file.
func (r *Reader) Next() (Event, error) {
	line, row, err := r.rows.next()
	if _, bad := errors.AsType[*LineError](err); err != nil && !bad {
		return Event{}, err
	}
	// A bad row keeps its number, so that mending it renumbers no other.
	r.count++
	event := Event{Line: line, Row: r.count}
	if err != nil {
		return event, err
	}
	if !utf8.Valid(row) {
		return event, &LineError{line, errors.New("is not UTF-8 text: save the file as UTF-8")}
	}
	if event.JSON, err = r.withAdditions(row); err != nil {
		return event, &LineError{line, err}
	}
	return event, nil
}

func (r *Reader) withAdditions(row []byte) ([]byte, error) {
	if len(r.added) == 0 {
		return bytes.Clone(row), nil
	}
	if row[0] != '{' {
		return nil, errors.New("is not a JSON object, so no field can be added to it")
	}
	for _, name := range r.added {
		if gjson.GetBytes(row, gjson.Escape(name)).Exists() {
			return nil, fmt.Errorf("already has a field %q: give the added field another name", name)
		}
	}
	const numberAndComma = 12
	event := append(make([]byte, 0, len(r.prefix)+numberAndComma+len(row)), r.prefix...)
	if r.numbered {
		event = strconv.AppendInt(event, int64(r.count), 10)
	}
	rest := bytes.TrimSpace(row[1:])
	if rest[0] != '}' {
		event = append(event, ',')
	}
	return append(event, rest...), nil
}

func appendKey(json []byte, name string) []byte { return append(appendString(json, name), ':') }

// appendString leaves bytes that are not UTF-8 for Next to refuse, where a JSON
// library would replace them and so merge different members.
func appendString(json []byte, text string) []byte {
	json = append(json, '"')
	for i := range len(text) {
		switch symbol := text[i]; {
		case symbol == '"' || symbol == '\\':
			json = append(json, '\\', symbol)
		case symbol < ' ':
			json = fmt.Appendf(json, `\u%04x`, symbol)
		default:
			json = append(json, symbol)
		}
	}
	return append(json, '"')
}
