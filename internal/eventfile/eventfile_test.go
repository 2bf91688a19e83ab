package eventfile_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"rollrank/internal/eventfile"
	"rollrank/internal/test/testenv"
)

// transcript has a line for each event or error.
func transcript(in io.Reader, options eventfile.Options) string {
	reader, err := eventfile.NewReader(in, options)
	var lines []string
	for err == nil {
		var event eventfile.Event
		event, err = reader.Next()
		if _, bad := errors.AsType[*eventfile.LineError](err); bad {
			lines, err = append(lines, err.Error()), nil
		} else if err == nil {
			lines = append(lines, string(event.JSON))
		}
	}
	if !errors.Is(err, io.EOF) {
		lines = append(lines, "stop: "+err.Error())
	}
	return strings.Join(lines, "\n")
}

func read(text string, options eventfile.Options) string {
	return transcript(strings.NewReader(text), options)
}

const (
	table = "time,donor,amount_usd\n2020-01-02,007,5.00\n2020-01-05,主播,\n"
	lines = `{"time":"2020-01-02","donor":"007","amount_usd":"5.00"}` + "\n" + `{"time":"2020-01-05","donor":"主播","amount_usd":""}` + "\n"
)

func TestSavedFormsGiveTheSameEventsAndRowNumbers(t *testing.T) {
	const want = `{"row":1,"time":"2020-01-02","donor":"007","amount_usd":"5.00"}` + "\n" + `{"row":2,"time":"2020-01-05","donor":"主播","amount_usd":""}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(table, ",", "\t"))
	testenv.Must(t, err)
	edited := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(table) }
	for name, text := range map[string]string{
		"plain":              table,
		"CRLF and a BOM":     "\ufeff" + edited("\n", "\r\n"),
		"CR":                 edited("\n", "\r"),
		"UTF-16 with tabs":   utf16,
		"semicolons":         "sep=;\n" + edited(",", ";"),
		"spaced":             edited(",", ", "),
		"trailing separator": edited("\n", ",\n"),
		"empty rows":         edited("\n", "\n,,\n  \n\n"),
		"title":              "The \"best\" donors,,\n,,\n" + table,
		"export details":     "Exported,2024-01-01\nBy,finance\nRows,2\n\n" + table,
		"group names":        "When,Gift,\n" + table,
		"header in words":    edited("donor", "DONOR ", "amount_usd", "Amount USD"),
		"JSON Lines":         lines,
		"JSON Lines, saved":  "\ufeff\r\n" + strings.ReplaceAll(lines, "\n", " \r\n \r\n"),
	} {
		if got := read(text, eventfile.Options{RowField: "row", Fields: []string{"time", "donor", "amount_usd"}}); got != want {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestOptionsAndFaults(t *testing.T) {
	type options = eventfile.Options
	numbered, amounts := options{RowField: "n"}, options{DecimalComma: []string{"A"}}
	for _, c := range []struct {
		text    string
		options options
		want    string
	}{
		{"a;b\n1.234,5;1.234\n", options{}, `{"a":"1.234,5","b":"1.234"}`},
		{"a;b\n1.234,5;1.234\n-1.234;x\n", amounts, `{"a":"1234.5","b":"1.234"}` + "\n" + `{"a":"-1234","b":"x"}`},
		{"a;b\n1.200;x\n", options{Fields: []string{"a"}}, `line 2 has "1.200" under a, where the point may mark thousands`},
		{"a;b\n1.200;1.20\n", options{Fields: []string{"a", "b"}, DecimalPoint: []string{"a"}}, `{"a":"1.200","b":"1.20"}`},
		{"a,b\n\"1,234.50\",\"12,50\"\n", options{DecimalPoint: []string{"a", "b"}}, `{"a":"1234.50","b":"12,50"}`},
		{"id,b\n1.23457E+18,x\n", options{Fields: []string{"id"}}, `line 2 has "1.23457E+18" under id, a long number that a spreadsheet has cut short`},
		{"id;b\n6,8E+11;x\n", options{Fields: []string{"id"}}, "cut short"},
		{"a,b,c\n1E+12,1E+12,1E+05\n", options{Fields: []string{"a", "c"}, DecimalPoint: []string{"a"}}, `{"a":"1E+12","b":"1E+12","c":"1E+05"}`},
		{"a;b\n12.50;x\n", amounts, `line 2 has "12.50" under a, which is not a number with a decimal comma`},
		{"x,y\n1,2\n", amounts, `stop: there is no column "A": the columns are x, y`},
		{"a,b\n01/02/2024,1/2/24 3:04 pm\n", options{DayFirst: []string{"a"}, MonthFirst: []string{"b"}}, `{"a":"2024-02-01","b":"2024-01-02T15:04:00"}`},
		{"a,b\n02/13/2024,x\n", options{DayFirst: []string{"a"}}, `line 2 has "02/13/2024" under a, which is not a date`},
		{",a\n0, x \n", options{}, `{"column_1":"0","a":" x "}`},
		{"who,2024\nx,1\n", options{}, "stop: no row looks like a header"},
		{"who,2024\nx,1\n", options{HeaderLine: 1}, `{"who":"x","2024":"1"}`},
		{"x,1\ny,n/a\nz,3\n", options{}, "stop: line 2 looks like the header, but line 1 above it"},
		{"a,a\n1,2\n", options{}, `stop: line 1 names the column "a" twice`},
		{"a,b\n1,2,50\n3,4\n", numbered, "line 2 has 3 cells, but the header on line 1 has 2"},
		{"a,b\n1\n3,4\n", numbered, `{"n":2,"a":"3","b":"4"}`},
		{"Title\n\na,b\n\"x\ny\",1\n5\" disc,2\n", options{}, "line 6 has a stray quote"},
		{"a,b\n\"x,1\ny,2\n", options{}, "stop: line 2 opens a quote"},
		{"a,b\nx,1\nTotal,1\n,\n", options{}, "line 3 looks like a row of totals"},
		{"a,b\nTotal,1\nx,2\n", options{}, `{"a":"Total","b":"1"}` + "\n" + `{"a":"x","b":"2"}`},
		{"a,b\ncaf\xe9,1\n", options{}, "line 2 is not UTF-8"},
		{"PK\x03\x04\x00\x00", options{}, "stop: this is not a text file"},
		{"a,b\n1,2\n\"" + strings.Repeat("x\n", eventfile.MaxRowBytes), options{}, "stop: the row after line 2 is longer than 16 MiB"},
		{`{"a":"` + strings.Repeat("x", eventfile.MaxRowBytes), options{}, "stop: line 1 is longer than 16 MiB"},
		{`{ }`, options{RowField: "n", Constants: map[string]string{"file": `"jan"`}}, `{"file":"\"jan\"","n":1}`},
		{`{"id":18446744073709551615, "x":1.50}`, options{}, `{"id":18446744073709551615, "x":1.50}`},
		{`{"n":5}`, numbered, `line 1 already has a field "n"`},
		{`[{"a":1}]`, numbered, "line 1 is not a JSON object"},
		{"{\"a\":1,}\n{}", numbered, "line 1 is not JSON: invalid character '}' looking for beginning of object key string\n" + `{"n":2}`},
		{"[\n{}\n]", options{}, "line 1 is not a whole JSON value"},
		{"{}\r{}\r", options{}, "bare CR"},
		{"{}", amounts, "stop: the options for columns are for CSV"},
		{`{"a":` + strings.Repeat("[", 5_000_000), options{}, "exceeded max depth"},
	} {
		if got := read(c.text, c.options); !strings.Contains(got, c.want) {
			t.Errorf("%.60q gave\n%.300s\nwant %s", c.text, got, c.want)
		}
	}
}

func TestAFailedReadYieldsNoPartOfARow(t *testing.T) {
	padding := strings.Repeat("\n", 1<<17)
	for _, text := range []string{"a,b\nx,1\n" + padding + "y,10", `{"a":"x","b":"1"}` + "\n" + padding + `{"a":`} {
		got := transcript(io.MultiReader(strings.NewReader(text), iotest.ErrReader(errors.New("broken pipe"))), eventfile.Options{})
		if got != `{"a":"x","b":"1"}`+"\nstop: broken pipe" {
			t.Error(got)
		}
	}
}

func TestCellsKeepTheirText(t *testing.T) {
	random, symbols := rand.New(rand.NewPCG(1, 2)), []rune("a0 ,;|\t\"\\\n\x01é主😀")
	for range 300 {
		var file bytes.Buffer
		writer := csv.NewWriter(&file)
		writer.Comma, writer.UseCRLF = []rune(",;\t|")[random.IntN(4)], random.IntN(2) == 0
		rows := [][]string{{"id", "a", "b"}}
		for id := range 1 + random.IntN(20) {
			row := []string{fmt.Sprint(id), "", ""}
			for range random.IntN(12) {
				row[1+random.IntN(2)] += string(symbols[random.IntN(len(symbols))])
			}
			rows = append(rows, row)
		}
		testenv.Must(t, writer.WriteAll(rows))
		events := strings.Split(read(file.String(), eventfile.Options{}), "\n")
		for i, row := range rows[1:] {
			var got map[string]string
			if len(events) != len(rows)-1 || json.Unmarshal([]byte(events[i]), &got) != nil ||
				!maps.Equal(got, map[string]string{"id": row[0], "a": row[1], "b": row[2]}) {
				t.Fatalf("%q gave %q", file.String(), events)
			}
		}
	}
}

func FuzzEveryEventIsJSON(f *testing.F) {
	f.Add(table)
	f.Add(lines)
	f.Fuzz(func(t *testing.T, text string) {
		for line := range strings.Lines(read(text, eventfile.Options{RowField: "row"})) {
			if strings.HasPrefix(line, `{"row":`) && !json.Valid([]byte(line)) {
				t.Fatalf("%q", line)
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for name, text := range map[string]string{
		"csv":   table + strings.Repeat("2020-01-02T21:35:06.000Z,d00001,5.00\n", 100_000),
		"jsonl": strings.Repeat(lines, 50_000),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				reader, err := eventfile.NewReader(strings.NewReader(text), eventfile.Options{RowField: "row"})
				for err == nil {
					_, err = reader.Next()
				}
			}
		})
	}
}
