package eventfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/tidwall/gjson"
)

type jsonLines struct {
	scanner *bufio.Scanner
	line    int
}

func newJSONLines(text io.Reader) *jsonLines {
	scanner := bufio.NewScanner(text)
	scanner.Buffer(make([]byte, headBytes), MaxRowBytes)
	return &jsonLines{scanner: scanner}
}

func (j *jsonLines) next() (line int, row []byte, err error) {
	// After a failed read the scanner still returns the part of a line that it has.
	for j.scanner.Scan() && j.scanner.Err() == nil {
		j.line++
		if row = bytes.TrimSpace(j.scanner.Bytes()); len(row) == 0 {
			continue
		}
		if err := checkJSON(row); err != nil {
			return j.line, nil, &LineError{j.line, err}
		}
		return j.line, row, nil
	}
	switch err := j.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return 0, nil, fmt.Errorf("line %d %w: put each event on a line of its own", j.line+1, errRowTooLong)
	case err != nil:
		return 0, nil, err
	default:
		return 0, nil, io.EOF
	}
}

// gjson is the faster check, but it recurses without a limit.
const longestShallowRow = 10_000

func checkJSON(row []byte) error {
	if len(row) > longestShallowRow || !gjson.ValidBytes(row) {
		if err := json.Unmarshal(row, new(json.RawMessage)); err != nil {
			return explainJSON(row, err)
		}
	}
	if row[0] != '{' && row[0] != '[' {
		return errors.New("is not a JSON object or array")
	}
	return nil
}

func explainJSON(row []byte, err error) error {
	switch {
	case bytes.HasPrefix(row, []byte("```")):
		return errors.New("is a Markdown code fence: remove it")
	case bytes.HasPrefix(row, []byte("//")), row[0] == '#':
		return errors.New("is a comment, which JSON does not have: remove it")
	case bytes.IndexByte(row, '\r') >= 0:
		return errors.New("holds several lines that end in a bare CR: save the file with LF or CRLF line ends")
	case row[0] == '[' || len(row) == 1:
		return errors.New("is not a whole JSON value: put each event on a line of its own, as `jq -c '.[]'` does with an array")
	default:
		return fmt.Errorf("is not JSON: %w", err)
	}
}
