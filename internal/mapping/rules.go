package mapping

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"rollrank/internal/mapping/expression"
	"rollrank/internal/mapping/payload"
	"rollrank/internal/mapping/value"
	"rollrank/ranking"
)

// Rules is a compiled Spec. It is safe for concurrent use.
type Rules struct {
	sources   []*sourceRules
	byTopic   map[string][]*sourceRules
	zone      *time.Location
	maxFuture time.Duration
	registry  *payload.Registry
}

type sourceRules struct {
	index    int
	name     string
	framed   bool
	scope    *expression.Scope
	timeUnit time.Duration
	// A setting that is not set is nil.
	each, where, time, streakCount *setting
	id, streakKey                  []*setting
	indexInID                      bool
	boards                         []boardRules
}

// boardRules is a board as one source feeds it, since each has its own fields.
type boardRules struct {
	index                       int
	decimals                    int
	where, member, scope, score *setting
}

// setting is a compiled expression with the words that name it in a dead letter.
type setting struct {
	*expression.Expression
	label string
}

var timeUnits = map[string]time.Duration{
	"": value.ByMagnitude, "s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond,
}

// Compile checks a Spec and prepares it. Its errors are of type *SpecError.
func Compile(spec Spec) (*Rules, error) {
	rules := &Rules{byTopic: map[string][]*sourceRules{}, zone: spec.Zone, maxFuture: spec.MaxFuture}
	for _, board := range spec.Boards {
		for _, name := range board.Sources {
			if !slices.ContainsFunc(spec.Sources, func(source Source) bool { return source.Name == name }) {
				return nil, &SpecError{Path: []string{"boards", board.Name, "sources"}, Err: fmt.Errorf("there is no source named %q", name)}
			}
		}
	}
	for index, source := range spec.Sources {
		c := sourceCompiler{spec: &spec, source: &source}
		compiled := c.compile(index)
		if c.err != nil {
			return nil, c.err
		}
		rules.sources = append(rules.sources, compiled)
		for _, topic := range source.Topics {
			if !slices.Contains(rules.byTopic[topic], compiled) {
				rules.byTopic[topic] = append(rules.byTopic[topic], compiled)
			}
		}
	}
	if spec.Registry.URL != "" {
		client, err := spec.Registry.client()
		if err != nil {
			return nil, &SpecError{Path: []string{"schema_registry", "url"}, Err: err}
		}
		rules.registry = payload.NewRegistry(client)
	}
	return rules, nil
}

// TopLevelFields names the fields of a topic's events that the rules read.
func (r *Rules) TopLevelFields(topic string) (names []string) {
	for _, source := range r.byTopic[topic] {
		names = append(names, source.scope.Shape.FieldNames()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (r Registry) client() (*sr.Client, error) {
	address, err := url.Parse(r.URL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("must be an http:// or https:// URL")
	}
	options := []sr.ClientOpt{sr.URLs(strings.TrimRight(r.URL, "/")), sr.UserAgent("rollrank")}
	if r.Username != "" || r.Password != "" {
		options = append(options, sr.BasicAuth(r.Username, r.Password))
	}
	if r.BearerToken != "" {
		options = append(options, sr.BearerToken(r.BearerToken))
	}
	if r.TLS != nil {
		options = append(options, sr.DialTLSConfig(r.TLS))
	}
	return sr.NewClient(options...)
}

// sourceCompiler compiles one source and the boards that it feeds, and keeps the first error.
type sourceCompiler struct {
	spec   *Spec
	source *Source
	scope  *expression.Scope
	err    *SpecError
}

func (c *sourceCompiler) refuse(err error, path ...string) {
	if c.err == nil && err != nil {
		c.err = &SpecError{Path: path, Err: err}
	}
}

func (c *sourceCompiler) compile(index int) *sourceRules {
	source := c.source
	c.scope = &expression.Scope{Shape: &payload.Shape{}, Zone: c.spec.Zone, Fields: source.Fields, Streak: source.Streak != nil}
	rules := &sourceRules{index: index, name: source.Name, scope: c.scope, framed: source.Format == FormatRegistry}
	switch {
	case rules.framed && c.spec.Registry.URL == "":
		c.refuse(errors.New("registry needs schema_registry.url"), "sources", source.Name, "format")
	case !rules.framed && source.Format != FormatJSON && source.Format != "":
		c.refuse(fmt.Errorf("%q is not a format: use json or registry", source.Format), "sources", source.Name, "format")
	}
	var known bool
	if rules.timeUnit, known = timeUnits[source.TimeUnit]; !known {
		c.refuse(fmt.Errorf("%q is not a unit: use s, ms, us or ns", source.TimeUnit), "sources", source.Name, "time_unit")
	}
	if source.Each != "" {
		rules.each = c.setting(c.scope.CompileEach, source.Each, "sources", source.Name, "each")
	}
	for _, name := range slices.Sorted(maps.Keys(source.Fields)) {
		c.refuse(c.scope.CheckField(name), "sources", source.Name, "fields", name)
	}
	rules.where = c.optional(source.Where, "sources", source.Name, "where")
	rules.id = c.list(source.ID, "sources", source.Name, "id")
	rules.time = c.setting(c.scope.Compile, source.Time, "sources", source.Name, "time")
	rules.indexInID = rules.each != nil && !slices.ContainsFunc(rules.id, func(part *setting) bool { return part.UsesItem })
	if source.Streak != nil {
		rules.streakKey = c.list(source.Streak.Key, "sources", source.Name, "streak", "key")
		rules.streakCount = c.setting(c.scope.Compile, source.Streak.Count, "sources", source.Name, "streak", "count")
	}
	for index, board := range c.spec.Boards {
		if board.isFedBy(source.Name) {
			rules.boards = append(rules.boards, c.board(index, board))
		}
	}
	return rules
}

func (c *sourceCompiler) board(index int, board Board) boardRules {
	rules := boardRules{
		index:    index,
		decimals: board.Decimals,
		where:    c.optional(board.Where, "boards", board.Name, "where"),
		member:   c.setting(c.scope.Compile, board.Member, "boards", board.Name, "member"),
		scope:    c.optional(board.Scope, "boards", board.Name, "scope"),
		score:    c.setting(c.scope.Compile, board.Score, "boards", board.Name, "score"),
	}
	if rules.score.PerIncrease && board.Op != ranking.OpSum && board.Op != "" {
		c.refuse(expression.ErrIncrease, "boards", board.Name, "score")
	}
	return rules
}

func (c *sourceCompiler) optional(text string, path ...string) *setting {
	if text == "" {
		return nil
	}
	return c.setting(c.scope.Compile, text, path...)
}

// list requires at least one expression.
func (c *sourceCompiler) list(texts []string, path ...string) (settings []*setting) {
	if len(texts) == 0 {
		texts = []string{""}
	}
	for _, text := range texts {
		settings = append(settings, c.setting(c.scope.Compile, text, path...))
	}
	return settings
}

func (c *sourceCompiler) setting(compile func(string) (*expression.Expression, error), text string, path ...string) *setting {
	compiled, err := compile(text)
	if err == nil && compiled.PerIncrease && path[len(path)-1] != "score" {
		err = expression.ErrIncrease
	}
	if err != nil && path[0] == "boards" && len(c.spec.Sources) > 1 {
		err = fmt.Errorf("for source %s: %w", c.source.Name, err)
	}
	c.refuse(err, path...)
	return &setting{Expression: compiled, label: labelOf(path, text)}
}

// labelOf spells a setting as in "boards.weekly.score (price * count)".
func labelOf(path []string, text string) string {
	const longest = 60
	quoted := []rune(strings.Join(strings.Fields(text), " "))
	if len(quoted) > longest {
		quoted = append(quoted[:longest], []rune("...")...)
	}
	return fmt.Sprintf("%s (%s)", strings.Join(path, "."), string(quoted))
}
