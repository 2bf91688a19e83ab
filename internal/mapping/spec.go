package mapping

import (
	"crypto/tls"
	"slices"
	"strings"
	"time"

	"rollrank/ranking"
)

// Spec is what a configuration says about reading events. Sources and Boards
// are in the order of ranking.Options. Compile checks every expression, format,
// time unit and source name in it.
type Spec struct {
	Sources []Source
	Boards  []Board
	// Zone is where a time that names no zone is read.
	Zone      *time.Location
	MaxFuture time.Duration
	Registry  Registry
}

// Format is how a source's record values are encoded.
type Format string

// The formats. An empty Format is JSON.
const (
	FormatJSON     Format = "json"
	FormatRegistry Format = "registry"
)

// Source is one entry under sources. All but Name, Topics, Format and TimeUnit
// are expressions, and an empty one is not set.
type Source struct {
	Name   string
	Topics []string
	Format Format
	ID     []string
	Time   string
	// TimeUnit is s, ms, us, ns, or empty to go by magnitude.
	TimeUnit string
	Where    string
	Each     string
	Fields   map[string]string
	Streak   *Streak
}

// Streak describes a running total.
type Streak struct {
	Key   []string
	Count string
}

// Board is the part of an entry under boards that turns events into entries.
type Board struct {
	Name                        string
	Member, Score, Scope, Where string
	// Sources names the sources that feed the board. Empty means all.
	Sources  []string
	Op       ranking.Op
	Decimals int
}

// Registry is the schema_registry section.
type Registry struct {
	URL                string
	Username, Password string
	BearerToken        string
	TLS                *tls.Config
}

// SpecError is what Compile returns for a setting that it refuses.
type SpecError struct {
	// Path leads to the setting as the file nests it, such as
	// {"sources", "gifts", "streak", "count"}. The last keys may be absent
	// from the file, when the fault is that they are missing.
	Path []string
	Err  error
}

func (e *SpecError) Error() string { return strings.Join(e.Path, ".") + ": " + e.Err.Error() }

func (e *SpecError) Unwrap() error { return e.Err }

// HeaderTimestamp holds, in Unix milliseconds, the timestamp that a record had
// before it was dead-lettered. Where present, it is the record's kafka.timestamp.
const HeaderTimestamp = "rollrank-timestamp"

// Filtered names the boards that take a source's events by a where of their own.
func (s *Spec) Filtered(source string) (boards []string) {
	for _, board := range s.Boards {
		if board.Where != "" && board.isFedBy(source) {
			boards = append(boards, board.Name)
		}
	}
	return boards
}

func (b *Board) isFedBy(source string) bool {
	return len(b.Sources) == 0 || slices.Contains(b.Sources, source)
}
