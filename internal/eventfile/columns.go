package eventfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

type column struct {
	name string
	// key is the name as JSON, with its colon.
	key []byte
	// rewrite is nil for a column that keeps its text.
	rewrite func(cell string) (string, error)
}

func (t *table) nameColumns(header []string, options Options) error {
	names := make([]string, len(header))
	taken := map[string]bool{}
	for i, cell := range header {
		names[i] = cmp.Or(strings.TrimSpace(cell), "column_"+strconv.Itoa(i+1))
		if taken[names[i]] {
			return fmt.Errorf("line %d names the column %q twice: rename one", t.layout.header.line, names[i])
		}
		taken[names[i]] = true
	}
	for _, field := range options.Fields {
		if i, ok := findColumn(names, field); ok && !slices.Contains(options.Fields, names[i]) {
			t.notes = append(t.notes, fmt.Sprintf("the column %q is read as %s", names[i], field))
			names[i] = field
		}
	}
	for _, name := range names {
		t.columns = append(t.columns, column{name: name, key: appendKey(nil, name)})
	}
	err := errors.Join(
		t.rewriteColumns(names, options.DecimalPoint, withoutThousandsCommas),
		t.rewriteColumns(names, options.DecimalComma, withDecimalPoint),
		t.rewriteColumns(names, options.DayFirst, func(cell string) (string, error) { return isoDate(cell, true) }),
		t.rewriteColumns(names, options.MonthFirst, func(cell string) (string, error) { return isoDate(cell, false) }),
	)
	for i, column := range t.columns {
		if column.rewrite == nil && slices.Contains(options.Fields, column.name) {
			t.columns[i].rewrite = t.refuseMisleading
		}
	}
	return err
}

func (t *table) rewriteColumns(names, chosen []string, rewrite func(string) (string, error)) error {
	for _, name := range chosen {
		i, ok := findColumn(names, name)
		if !ok {
			return fmt.Errorf("there is no column %q: the columns are %s", name, strings.Join(names, ", "))
		}
		if t.columns[i].rewrite != nil {
			return fmt.Errorf("the column %q is named by two options", name)
		}
		t.columns[i].rewrite = rewrite
	}
	return nil
}

// findColumn takes the exact name, or else the only one with the same letters.
func findColumn(names []string, wanted string) (int, bool) {
	if i := slices.Index(names, wanted); i >= 0 {
		return i, true
	}
	found, matches := 0, 0
	for i, name := range names {
		if letters(name) == letters(wanted) {
			found, matches = i, matches+1
		}
	}
	return found, matches == 1
}

func letters(name string) string {
	return strings.Map(func(symbol rune) rune {
		if symbol == '_' || symbol == '-' || unicode.IsSpace(symbol) {
			return -1
		}
		return unicode.ToLower(symbol)
	}, name)
}

var (
	commaNumber         = regexp.MustCompile(`^[-+]?(\d+|[1-9]\d{0,2}([.\x{a0}\x{202f} ]\d{3})+)(,\d+)?$`)
	groupedNumber       = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$`)
	shortenedNumber     = regexp.MustCompile(`^-?[1-9]([.,]\d{1,5})?E\+(1[1-9]|[2-9]\d)$`)
	thousandsOrFraction = regexp.MustCompile(`^\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*$`)
	toPoint             = strings.NewReplacer(".", "", " ", "", "\u00a0", "", "\u202f", "", ",", ".")
)

// IsShortenedNumber reports whether a cell is what a spreadsheet saves for a number of
// 12 digits or more, such as 1.23457E+18. Many IDs give the same such text.
func IsShortenedNumber(cell string) bool {
	return strings.Contains(cell, "E+") && shortenedNumber.MatchString(cell)
}

func (t *table) refuseMisleading(cell string) (string, error) {
	if IsShortenedNumber(cell) {
		return "", errors.New("a long number that a spreadsheet has cut short: export it again with the column as text, or, if it is exact, name the column in --decimal-point")
	}
	// Spreadsheets write semicolons where the comma is the decimal mark.
	if t.layout.separator == ';' && strings.Contains(cell, ".") && thousandsOrFraction.MatchString(cell) {
		return "", errors.New("where the point may mark thousands or a fraction: name the column in --decimal-comma or --decimal-point")
	}
	return cell, nil
}

func withoutThousandsCommas(cell string) (string, error) {
	if groupedNumber.MatchString(cell) {
		return strings.ReplaceAll(cell, ",", ""), nil
	}
	return cell, nil
}

func withDecimalPoint(cell string) (string, error) {
	cell = strings.TrimSpace(cell)
	if !commaNumber.MatchString(cell) {
		return "", errors.New("which is not a number with a decimal comma, such as 1.234,50")
	}
	return toPoint.Replace(cell), nil
}

var (
	localDate    = regexp.MustCompile(`^(\d{1,2})[/.-](\d{1,2})[/.-](\d{4}|\d{2})(?:[ ,T]+(.+))?$`)
	clockLayouts = []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM"}
)

// isoDate names no zone, so that the time is read in the configured one.
func isoDate(cell string, dayFirst bool) (string, error) {
	dateLayout, example := "1 2 ", "12/31/2030 23:59"
	if dayFirst {
		dateLayout, example = "2 1 ", "31/12/2030 23:59"
	}
	if parts := localDate.FindStringSubmatch(strings.TrimSpace(cell)); parts != nil {
		dateLayout += "2006"[4-len(parts[3]):]
		text := strings.Join(parts[1:4], " ") + " " + cmp.Or(strings.ToUpper(parts[4]), "00:00")
		for _, clockLayout := range clockLayouts {
			if at, err := time.Parse(dateLayout+" "+clockLayout, text); err == nil {
				if parts[4] == "" {
					return at.Format(time.DateOnly), nil
				}
				return at.Format("2006-01-02T15:04:05.999999999"), nil
			}
		}
	}
	return "", fmt.Errorf("which is not a date such as %s", example)
}
