package expression

import (
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"rollrank/internal/mapping/payload"
	"rollrank/internal/mapping/value"
)

type function struct {
	fewest, most int
	apply        func(call) value.Value
	// ofNil is the result when an argument is nil.
	ofNil value.Value
}

// call is one application of a function, to arguments that are not nil.
type call struct {
	*Env
	zone      *time.Location
	arguments []value.Value
}

var functions = map[string]function{
	"abs":   numeric(value.Number.Abs),
	"ceil":  numeric(value.Number.Ceil),
	"floor": numeric(value.Number.Floor),
	"int":   numeric(value.Number.Trunc),
	"float": numeric(func(n value.Number) value.Number { return n }),
	"round": {fewest: 1, most: 2, apply: call.round},
	"min":   {fewest: 1, most: math.MaxInt, apply: func(c call) value.Value { return c.extreme(-1) }},
	"max":   {fewest: 1, most: math.MaxInt, apply: func(c call) value.Value { return c.extreme(1) }},

	"string":     textual(1, func(c call) string { return c.textAt(0) }),
	"lower":      textual(1, func(c call) string { return strings.ToLower(c.textAt(0)) }),
	"upper":      textual(1, func(c call) string { return strings.ToUpper(c.textAt(0)) }),
	"trimPrefix": textual(2, func(c call) string { return strings.TrimPrefix(c.textAt(0), c.textAt(1)) }),
	"trimSuffix": textual(2, func(c call) string { return strings.TrimSuffix(c.textAt(0), c.textAt(1)) }),
	"replace":    {fewest: 3, most: 3, apply: call.replace},
	"trim":       {fewest: 1, most: 2, apply: call.trim},
	"split":      {fewest: 2, most: 2, apply: call.split},
	"join":       {fewest: 1, most: 2, apply: call.join},
	"fromJSON":   {fewest: 1, most: 1, apply: call.fromJSON},

	"len":   {fewest: 1, most: 1, apply: call.length, ofNil: value.Int(0).Value()},
	"first": {fewest: 1, most: 1, apply: func(c call) value.Value { return elementAt(c.elements(c.arguments[0]), 0) }},
	"last":  {fewest: 1, most: 1, apply: func(c call) value.Value { return elementAt(c.elements(c.arguments[0]), -1) }},

	"date":    {fewest: 1, most: 3, apply: func(c call) value.Value { return value.Time(c.date()) }},
	"hour":    calendar(time.Time.Hour),
	"weekday": calendar(func(at time.Time) int { return (int(at.Weekday())+6)%7 + 1 }),
}

var errTextTooLong = fmt.Errorf("%w: the text would have more than %d bytes", payload.ErrTooLarge, payload.MaxBytes)

func numeric(apply func(value.Number) value.Number) function {
	return function{fewest: 1, most: 1, apply: func(c call) value.Value { return apply(c.number(c.arguments[0])).Value() }}
}

func textual(arguments int, apply func(call) string) function {
	return function{fewest: arguments, most: arguments, apply: func(c call) value.Value { return value.String(apply(c)) }}
}

func calendar(part func(time.Time) int) function {
	return function{fewest: 1, most: 1, apply: func(c call) value.Value { return value.Int(int64(part(c.date().In(c.zone)))).Value() }}
}

// textAt is an argument as text, and empty if it was left out.
func (c call) textAt(i int) string {
	if i >= len(c.arguments) {
		return ""
	}
	return c.text(c.arguments[i])
}

func (c call) round() value.Value {
	const mostPlaces = 18
	places := 0
	if len(c.arguments) > 1 {
		places = c.integer(c.arguments[1])
	}
	if places < -mostPlaces || places > mostPlaces {
		return c.fail(fmt.Errorf("round() takes at most %d places", mostPlaces))
	}
	return c.number(c.arguments[0]).Round(places).Value()
}

// extreme is the least (-1) or greatest (1) of the arguments, or of the elements of those that are arrays.
func (c call) extreme(direction int) value.Value {
	var best value.Value
	consider := func(v value.Value) {
		if !best.IsNil() {
			order, err := value.Compare(v, best, c.zone)
			if c.fail(err); order != direction {
				return
			}
		}
		best = v
	}
	for i := range c.arguments {
		if c.arguments[i].Kind() != value.KindArray {
			consider(c.arguments[i])
			continue
		}
		items := c.arguments[i].Items()
		for j := range items {
			consider(items[j].Value)
		}
	}
	return best
}

func (c call) trim() value.Value {
	if len(c.arguments) == 1 {
		return value.String(strings.TrimSpace(c.textAt(0)))
	}
	return value.String(strings.Trim(c.textAt(0), c.textAt(1)))
}

func (c call) replace() value.Value {
	text, old, replacement := c.textAt(0), c.textAt(1), c.textAt(2)
	if len(text)+strings.Count(text, old)*(len(replacement)-len(old)) > payload.MaxBytes {
		return c.fail(errTextTooLong)
	}
	return value.String(strings.ReplaceAll(text, old, replacement))
}

func (c call) split() value.Value {
	text, separator := c.textAt(0), c.textAt(1)
	if strings.Count(text, separator) >= payload.MaxElements {
		return c.fail(fmt.Errorf("%w: split() would give more than %d parts", payload.ErrTooLarge, payload.MaxElements))
	}
	mark := c.arena.Begin()
	for part := range strings.SplitSeq(text, separator) {
		c.arena.Add("", value.String(part))
	}
	return c.arena.End(value.KindArray, mark)
}

func (c call) join() value.Value {
	var joined strings.Builder
	items := c.elements(c.arguments[0])
	for i := range items {
		if items[i].Value.IsNil() {
			return value.Value{}
		}
		if i > 0 {
			joined.WriteString(c.textAt(1))
		}
		if joined.WriteString(c.text(items[i].Value)); joined.Len() > payload.MaxBytes {
			return c.fail(errTextTooLong)
		}
	}
	return value.String(joined.String())
}

func (c call) fromJSON() value.Value {
	var all payload.Shape
	all.WantWhole()
	decoded, err := c.embedded.JSON([]byte(c.textAt(0)), &all)
	c.fail(err)
	return decoded
}

func (c call) length() value.Value {
	if c.arguments[0].IsCollection() {
		return value.Int(int64(len(c.arguments[0].Items()))).Value()
	}
	return value.Int(int64(utf8.RuneCountInString(c.textAt(0)))).Value()
}

func (c call) date() time.Time {
	if len(c.arguments) == 1 {
		at, err := c.arguments[0].AsTime(c.zone, value.ByMagnitude)
		c.fail(err)
		return at
	}
	at, err := time.ParseInLocation(c.textAt(1), c.textAt(0), c.zone)
	if err != nil {
		c.fail(fmt.Errorf("%s does not fit the layout %s", c.arguments[0].Describe(), c.arguments[1].Describe()))
	}
	return at
}
