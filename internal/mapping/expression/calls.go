package expression

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"

	"rollrank/internal/mapping/payload"
	"rollrank/internal/mapping/value"
)

func (c *compiler) call(name string, nodes []ast.Node) term {
	if fold := predicates[name]; fold != nil {
		return c.predicate(fold, nodes)
	}
	if name == "now" {
		return c.fail(errors.New("now() is refused, because an event must count the same whenever it is read: use the event's time or kafka.timestamp"))
	}
	callee, ok := functions[name]
	if !ok {
		names := slices.AppendSeq(slices.Collect(maps.Keys(functions)), maps.Keys(predicates))
		slices.Sort(names)
		return c.fail(fmt.Errorf("%s() is not supported: the functions are %s", name, strings.Join(names, ", ")))
	}
	if len(nodes) < callee.fewest || len(nodes) > callee.most {
		return c.fail(fmt.Errorf("%s() cannot take %d arguments", name, len(nodes)))
	}
	arguments := make([]term, len(nodes))
	for i, node := range nodes {
		arguments[i] = c.whole(node)
	}
	zone := c.scope.Zone
	if name == "date" && len(arguments) == 3 {
		zone = c.zone(arguments[2])
	}
	eval := func(e *Env) value.Value {
		start := len(e.arguments)
		for i := range arguments {
			v := arguments[i].eval(e)
			e.arguments = append(e.arguments, v)
		}
		result, given := callee.ofNil, e.arguments[start:]
		if !slices.ContainsFunc(given, func(v value.Value) bool { return v.IsNil() }) {
			result = callee.apply(call{Env: e, zone: zone, arguments: given})
		}
		clear(given)
		e.arguments = e.arguments[:start]
		return result
	}
	if slices.ContainsFunc(arguments, func(t term) bool { return t.constant == nil }) {
		return term{eval: eval}
	}
	return c.fold(eval)
}

func (c *compiler) zone(argument term) *time.Location {
	name, ok := argument.literal()
	zone, err := time.LoadLocation(name)
	if !ok || err != nil || zone == time.Local {
		c.fail(errors.New(`the third argument of date() must be an IANA zone in quotes, such as "Asia/Tokyo"`))
		return time.UTC
	}
	return zone
}

// A predicate folds an array, given a body that reads each element as #.
type predicate func(e *Env, items []value.Item, body evaluator) value.Value

var predicates = map[string]predicate{
	"any": func(e *Env, items []value.Item, body evaluator) value.Value {
		return value.Bool(e.search(items, body, true) >= 0)
	},
	"none": func(e *Env, items []value.Item, body evaluator) value.Value {
		return value.Bool(e.search(items, body, true) < 0)
	},
	"all": func(e *Env, items []value.Item, body evaluator) value.Value {
		return value.Bool(e.search(items, body, false) < 0)
	},
	"find": func(e *Env, items []value.Item, body evaluator) value.Value {
		if i := e.search(items, body, true); i >= 0 {
			return items[i].Value
		}
		return value.Value{}
	},
	"filter": (*Env).filter,
	"count": func(e *Env, items []value.Item, body evaluator) value.Value {
		kept := e.filter(items, body)
		return value.Int(int64(len(kept.Items()))).Value()
	},
	"map": func(e *Env, items []value.Item, body evaluator) value.Value {
		mark := e.arena.Begin()
		for i := range items {
			e.element = items[i].Value
			e.arena.Add("", body(e))
		}
		return e.arena.End(value.KindArray, mark)
	},
	"sum": func(e *Env, items []value.Item, body evaluator) value.Value {
		total := value.Int(0).Value()
		for i := range items {
			e.element = items[i].Value
			next := body(e)
			total = e.arithmetic(value.Number.Add, total, next)
		}
		return total
	},
}

// search is the index of the first element for which body is as wanted, or -1.
func (e *Env) search(items []value.Item, body evaluator, want bool) int {
	for i := range items {
		if e.element = items[i].Value; e.test(body) == want {
			return i
		}
	}
	return -1
}

func (e *Env) filter(items []value.Item, body evaluator) value.Value {
	mark := e.arena.Begin()
	for i := range items {
		if e.element = items[i].Value; e.test(body) {
			e.arena.Add("", items[i].Value)
		}
	}
	return e.arena.End(value.KindArray, mark)
}

func (c *compiler) predicate(fold predicate, nodes []ast.Node) term {
	array := c.whole(nodes[0])
	var bodyNode ast.Node = &ast.PointerNode{}
	if len(nodes) > 1 {
		bodyNode = nodes[1].(*ast.PredicateNode).Node //nolint:forcetypeassert // The parser makes nothing else here.
	}
	defer func(outer []*payload.Shape) { c.elementShapes = outer }(c.elementShapes)
	c.elementShapes = array.elementShapes()
	body := c.whole(bodyNode).eval
	return term{eval: func(e *Env) value.Value {
		subject, outer := array.eval(e), e.element
		result := fold(e, e.elements(subject), body)
		e.element = outer
		return result
	}}
}
