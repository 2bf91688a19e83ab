package main

import (
	"io"
	"os"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"rollrank/internal/eventfile"
)

// fileFlags are the flags of every command that reads a file of events.
type fileFlags struct {
	given     eventfile.Options
	separator string
}

func addFileFlags(cmd *cobra.Command) *fileFlags {
	file, flags := &fileFlags{}, cmd.Flags()
	flags.StringVar((*string)(&file.given.Format), "format", "", "the file's `FORMAT`, jsonl or csv (default: by extension, else by content)")
	flags.StringVar(&file.given.RowField, "row-field", "", "add the row's number, from 1, as the field `NAME`")
	flags.StringToStringVar(&file.given.Constants, "set", nil, "add the field `NAME=TEXT` to every event")
	flags.StringVar(&file.separator, "separator", "", "CSV: the `CHARACTER` between cells, or tab (default: detected)")
	flags.IntVar(&file.given.HeaderLine, "header-line", 0, "CSV: the `LINE` with the column names (default: detected)")
	flags.StringSliceVar(&file.given.DecimalComma, "decimal-comma", nil, "CSV: `COLUMNS` with numbers like 1.234,50")
	flags.StringSliceVar(&file.given.DecimalPoint, "decimal-point", nil, "CSV: `COLUMNS` with numbers like 1,234.50, in which 1.234 is a fraction")
	flags.StringSliceVar(&file.given.DayFirst, "day-first", nil, "CSV: `COLUMNS` with dates like 31/12/2030")
	flags.StringSliceVar(&file.given.MonthFirst, "month-first", nil, "CSV: `COLUMNS` with dates like 12/31/2030")
	return file
}

// options are those for reading the named file.
func (f *fileFlags) options(name string) (eventfile.Options, error) {
	options := f.given
	switch options.Format {
	case "":
		options.Format = eventfile.FormatOf(name)
	case eventfile.FormatCSV, eventfile.FormatJSONLines:
	default:
		return options, usagef("--format is jsonl or csv, not %q", options.Format)
	}
	switch {
	case f.separator == "":
	case f.separator == "tab" || f.separator == `\t`:
		options.Separator = '\t'
	case utf8.RuneCountInString(f.separator) == 1 && f.separator != `"`:
		options.Separator, _ = utf8.DecodeRuneInString(f.separator)
	default:
		return options, usagef("--separator is one character or tab, not %q", f.separator)
	}
	return options, nil
}

// openInput opens a file, or standard input for "-". The caller closes it.
func openInput(cmd *cobra.Command, name string) (io.ReadCloser, error) {
	if name != "-" {
		return os.Open(name)
	}
	if file, ok := cmd.InOrStdin().(*os.File); ok {
		return file, nil
	}
	return io.NopCloser(cmd.InOrStdin()), nil
}
