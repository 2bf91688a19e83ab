package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Error is everything that is wrong with a configuration.
type Error struct {
	File     string
	Problems []Problem
}

// Problem is one fault.
type Problem struct {
	// Line is 0 for a fault of the whole file.
	Line int
	// Key is a dotted path such as kafka.group, or empty.
	Key     string
	Message string
}

const maxProblemsShown = 20

func (e *Error) Error() string {
	var lines []string
	for i, problem := range e.Problems {
		if i == maxProblemsShown {
			lines = append(lines, fmt.Sprintf("and %d more", len(e.Problems)-i))
			break
		}
		place := e.File
		if problem.Line > 0 {
			place += ":" + strconv.Itoa(problem.Line)
		}
		if problem.Key != "" {
			place += ": " + problem.Key
		}
		lines = append(lines, place+": "+problem.Message)
	}
	return strings.Join(lines, "\n")
}

// document gathers the problems of one file while it is read.
type document struct {
	name, folder string
	lines        []string
	problems     []Problem
	faultyKeys   map[string]bool
}

// report keeps only the first problem of a key: later ones follow from it.
func (d *document) report(problem Problem) {
	if d.faultyKeys == nil {
		d.faultyKeys = map[string]bool{}
	}
	if !d.faultyKeys[problem.Key] {
		d.faultyKeys[problem.Key] = true
		d.problems = append(d.problems, problem)
	}
}

func (d *document) err() error {
	slices.SortStableFunc(d.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return &Error{File: d.name, Problems: d.problems}
}

var (
	lineEnds    = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
)

func (d *document) parse(text string) (root value, ok bool) {
	text = lineEnds.Replace(text)
	d.lines = strings.Split(text, "\n")
	if d.reportPastedText() {
		return value{}, false
	}
	var first, second yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(&first)
	if err == nil {
		err = decoder.Decode(&second)
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		d.report(d.explainSyntax(err))
	case holdsNothing(&first):
		d.report(Problem{Message: "the file is empty: it needs kafka, redis, timezone, sources and boards"})
	case !holdsNothing(&second):
		d.report(Problem{Line: second.Line, Message: "a second YAML document starts here: remove the --- line"})
	default:
		return value{doc: d, node: first.Content[0]}, true
	}
	return value{}, false
}

func holdsNothing(document *yaml.Node) bool {
	return len(document.Content) == 0 || isBlank(document.Content[0])
}

var noBreakSpace = regexp.MustCompile(`^(?:[ -]*|\s*[\w.-]+:)\x{00a0}`)

// reportPastedText names what copying from a web page leaves behind, which
// the YAML parser would blame on some other line.
func (d *document) reportPastedText() bool {
	for i, line := range d.lines {
		switch {
		case strings.HasPrefix(line, "```"):
			d.report(Problem{Line: i + 1, Message: "this is a Markdown code fence: remove the line"})
		case noBreakSpace.MatchString(line):
			d.report(Problem{Line: i + 1, Message: "this line has a no-break space (U+00A0): type a plain space"})
		}
	}
	return len(d.problems) > 0
}

func (d *document) explainSyntax(err error) Problem {
	cause := syntaxError.ReplaceAllString(err.Error(), "")
	if strings.Contains(cause, "anchor") {
		// The parser quotes the name, which may be a password that starts with *.
		return Problem{Message: "a value starts with * but names no usable YAML anchor: put it in quotes"}
	}
	for i, line := range d.lines {
		if strings.HasPrefix(strings.TrimLeft(line, " "), "\t") {
			return Problem{Line: i + 1, Message: "this line is indented with a tab: use spaces"}
		}
	}
	problem := Problem{Message: "not valid YAML here or just below (" + cause +
		"): check the indentation, and quote a value that holds ': ', starts with a symbol, or is ${NAME} inside [ ]"}
	if match := syntaxError.FindStringSubmatch(err.Error()); match != nil {
		problem.Line, _ = strconv.Atoi(match[1])
	}
	return problem
}

// startsWithTag reports a leading !, which YAML would drop from "where: ! test".
func (d *document) startsWithTag(node *yaml.Node) bool {
	if node.Line < 1 || node.Line > len(d.lines) {
		return false
	}
	column := 1
	for _, symbol := range d.lines[node.Line-1] {
		if column == node.Column {
			return symbol == '!'
		}
		column++
	}
	return false
}
