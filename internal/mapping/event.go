package mapping

import (
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"rollrank/internal/mapping/value"
	"rollrank/ranking"
)

// The longest member and scope, in bytes.
const (
	MaxMemberBytes = 512
	MaxScopeBytes  = 256
)

const filteredByWhere = "the source's where is false"

var errMissing = errors.New("missing or empty")

// mapEvent fills in the result for the event in m.env, or says why it cannot be counted.
func (m *Mapper) mapEvent(source *sourceRules, index int, result *Result) *Rejection {
	if wanted, rejection := m.test(source.where); rejection != nil {
		return rejection
	} else if !wanted {
		result.filter(filteredByWhere)
		return nil
	}
	m.wanted = m.wanted[:0]
	for i := range source.boards {
		if wanted, rejection := m.test(source.boards[i].where); rejection != nil {
			return rejection
		} else if wanted {
			m.wanted = append(m.wanted, &source.boards[i])
		}
	}
	if len(m.wanted) == 0 {
		result.filter("no board's where and sources take it")
		return nil
	}
	if rejection := m.identify(source, index, &result.Event); rejection != nil {
		return rejection
	}
	if rejection := m.date(source, &result.Event); rejection != nil {
		return rejection
	}
	return m.enter(result)
}

func (m *Mapper) test(where *setting) (bool, *Rejection) {
	if where == nil {
		return true, nil
	}
	wanted, err := where.Test(&m.env)
	if err != nil {
		return false, where.reject(ReasonBadExpression, err)
	}
	return wanted, nil
}

func (m *Mapper) date(source *sourceRules, event *ranking.Event) *Rejection {
	v, err := source.time.Eval(&m.env)
	if err == nil && v.IsBlank() {
		err = errMissing
	}
	var at time.Time
	if err == nil {
		at, err = v.AsTime(m.rules.zone, source.timeUnit)
	}
	switch {
	case err != nil:
		return source.time.reject(ReasonBadTime, err)
	case at.Unix() < 0:
		return source.time.reject(ReasonBadTime, fmt.Errorf("%s is before 1970", v.Describe()))
	case at.Unix() > m.latest.Unix() || at.After(m.latest):
		return source.time.reject(ReasonFuture, fmt.Errorf("%s is more than max_future (%s) ahead", at.UTC().Format(time.RFC3339), m.rules.maxFuture))
	}
	event.Micros = at.UnixMicro()
	return nil
}

// enter gives the event an entry for each board that wants it.
func (m *Mapper) enter(result *Result) *Rejection {
	var blank *setting
	for _, board := range m.wanted {
		entry := ranking.Entry{Board: board.index}
		var err error
		last := board.member
		if entry.Member, err = m.name(last, MaxMemberBytes); err == nil && board.scope != nil {
			last = board.scope
			entry.Scope, err = m.name(last, MaxScopeBytes)
		}
		if err != nil && errors.Is(err, errMissing) {
			m.skipped, blank = append(m.skipped, board.index), last
			continue
		}
		if err != nil {
			return last.reject(ReasonBadMember, err)
		}
		if err := m.price(board, &result.Event.Streak, &entry); err != nil {
			return board.score.reject(ReasonBadAmount, err)
		}
		m.entries = append(m.entries, entry)
	}
	if result.Event.Streak.Key == (ranking.Fingerprint{}) {
		result.Event.Streak.Count = 0
	}
	if result.Skipped = m.skipped; len(m.entries) == 0 {
		return blank.reject(ReasonNoMember, errMissing)
	}
	result.Event.Entries = m.entries
	return nil
}

// name evaluates a member or a scope.
func (m *Mapper) name(s *setting, maxBytes int) ([]byte, error) {
	start := len(m.names)
	var err error
	if m.names, err = m.appendText(m.names, s, maxBytes); err != nil {
		return nil, err
	}
	name := m.names[start:len(m.names):len(m.names)]
	if !utf8.Valid(name) {
		return nil, fmt.Errorf("%s is not valid UTF-8", value.String(string(name)).Describe())
	}
	return name, nil
}

// price sets the entry's amount. A gift on its own has a count, but no key.
func (m *Mapper) price(board *boardRules, streak *ranking.Streak, entry *ranking.Entry) error {
	amount, err := m.number(board.score)
	if err != nil {
		return err
	}
	entry.PerIncrease = board.score.PerIncrease && streak.Key != ranking.Fingerprint{}
	if board.score.PerIncrease && !entry.PerIncrease {
		if amount, err = amount.Mul(value.Int(streak.Count)); err != nil {
			return err
		}
	}
	units, whole := amount.MinorUnits(board.decimals)
	var fits bool
	entry.Amount, fits = units.Int64()
	limit := int64(ranking.MaxScore)
	if entry.PerIncrease {
		limit /= max(streak.Count, 1)
	}
	if whole && fits && -limit <= entry.Amount && entry.Amount <= limit {
		return nil
	}
	shown := amount.Value()
	switch {
	case !whole:
		return fmt.Errorf("%s has more than %d decimal places: raise the board's decimals, or use round()", shown.Describe(), board.decimals)
	case entry.PerIncrease:
		return fmt.Errorf("%s times %d is beyond ±%d minor units", shown.Describe(), streak.Count, ranking.MaxScore)
	default:
		return fmt.Errorf("%s is beyond ±%d minor units", shown.Describe(), ranking.MaxScore)
	}
}

func (m *Mapper) number(s *setting) (value.Number, error) {
	v, err := s.Eval(&m.env)
	number, ok := v.AsNumber()
	switch {
	case ok || err != nil:
		return number, err
	case v.IsBlank():
		return number, errMissing
	default:
		return number, fmt.Errorf("%s is not a number", v.Describe())
	}
}
