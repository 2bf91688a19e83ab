package expression

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"rollrank/internal/mapping/value"
)

type operation func(a, b value.Number) (value.Number, error)

var (
	operations = map[string]operation{
		"-": value.Number.Sub, "*": value.Number.Mul, "/": value.Number.Div,
		"%": value.Number.Mod, "**": value.Number.Pow, "^": value.Number.Pow,
	}
	orderings = map[string]func(order int) bool{
		"<": func(order int) bool { return order < 0 }, "<=": func(order int) bool { return order <= 0 },
		">": func(order int) bool { return order > 0 }, ">=": func(order int) bool { return order >= 0 },
	}
	textTests = map[string]func(text, part string) bool{
		"contains": strings.Contains, "startsWith": strings.HasPrefix, "endsWith": strings.HasSuffix,
	}
)

func (c *compiler) unary(node *ast.UnaryNode) term {
	if node.Operator == "!" || node.Operator == "not" {
		condition := c.operand(node.Node).eval
		return term{eval: func(e *Env) value.Value { return value.Bool(!e.test(condition)) }}
	}
	sign := value.Int(1)
	if node.Operator == "-" {
		sign = sign.Neg()
	}
	return c.arithmetic("*", constant(sign.Value()), c.factor(node.Node))
}

func (c *compiler) binary(node *ast.BinaryNode) term {
	switch node.Operator {
	case "-", "*", "/", "%", "**", "^":
		return c.arithmetic(node.Operator, c.factor(node.Left), c.factor(node.Right))
	case "in":
		return c.membership(c.operand(node.Left).eval, c.whole(node.Right).eval)
	}
	first, second := c.operand(node.Left), c.operand(node.Right)
	left, right := first.eval, second.eval
	switch node.Operator {
	case "&&", "and":
		return term{eval: func(e *Env) value.Value { return value.Bool(e.test(left) && e.test(right)) }}
	case "||", "or":
		return term{eval: func(e *Env) value.Value { return value.Bool(e.test(left) || e.test(right)) }}
	case "??":
		return term{shapes: slices.Concat(first.shapes, second.shapes), eval: func(e *Env) value.Value {
			if v := left(e); !v.IsNil() {
				return v
			}
			return right(e)
		}}
	case "+":
		return term{eval: func(e *Env) value.Value { return e.plus(left(e), right(e)) }}
	case "==", "!=":
		return c.equality(node.Operator == "==", left, right)
	case "<", "<=", ">", ">=":
		return c.ordering(orderings[node.Operator], left, right)
	case "contains", "startsWith", "endsWith":
		return textTest(textTests[node.Operator], left, right)
	case "matches":
		return c.matches(left, second)
	default:
		return c.fail(fmt.Errorf("the operator %s is not supported", node.Operator))
	}
}

func (c *compiler) arithmetic(operator string, left, right term) term {
	if left.perIncrease && (right.perIncrease || operator != "*" && operator != "/") || right.perIncrease && operator != "*" {
		return c.fail(ErrIncrease)
	}
	operation := operations[operator]
	eval := func(e *Env) value.Value {
		a, b := left.eval(e), right.eval(e)
		return e.arithmetic(operation, a, b)
	}
	if left.constant != nil && right.constant != nil {
		return c.fold(eval)
	}
	return term{eval: eval, perIncrease: left.perIncrease || right.perIncrease}
}

// plus adds numbers and numeric strings, and joins any other text.
func (e *Env) plus(a, b value.Value) value.Value {
	_, leftNumeric := a.AsNumber()
	_, rightNumeric := b.AsNumber()
	if leftNumeric && rightNumeric || a.IsNil() || b.IsNil() {
		return e.arithmetic(value.Number.Add, a, b)
	}
	return value.String(e.arena.Concat(e.text(a), e.text(b)))
}

func (c *compiler) equality(want bool, left, right evaluator) term {
	zone := c.scope.Zone
	return term{eval: func(e *Env) value.Value {
		a, b := left(e), right(e)
		equal, err := value.Equal(a, b, zone)
		e.fail(err)
		return value.Bool(equal == want)
	}}
}

func (c *compiler) ordering(holds func(order int) bool, left, right evaluator) term {
	zone := c.scope.Zone
	return term{eval: func(e *Env) value.Value {
		a, b := left(e), right(e)
		if a.IsBlank() || b.IsBlank() {
			return value.Bool(false)
		}
		order, err := value.Compare(a, b, zone)
		e.fail(err)
		return value.Bool(holds(order))
	}}
}

func (c *compiler) membership(left, right evaluator) term {
	zone := c.scope.Zone
	return term{eval: func(e *Env) value.Value {
		wanted, collection := left(e), right(e)
		if collection.Kind() == value.KindObject {
			if wanted.IsNil() {
				return value.Bool(false)
			}
			_, found := collection.Lookup(e.text(wanted))
			return value.Bool(found)
		}
		items := e.elements(collection)
		for i := range items {
			if equal, err := value.Equal(wanted, items[i].Value, zone); equal || err != nil {
				e.fail(err)
				return value.Bool(true)
			}
		}
		return value.Bool(false)
	}}
}

func textTest(holds func(text, part string) bool, left, right evaluator) term {
	return term{eval: func(e *Env) value.Value {
		a, b := left(e), right(e)
		return value.Bool(!a.IsNil() && !b.IsNil() && holds(e.text(a), e.text(b)))
	}}
}

func (c *compiler) matches(subject evaluator, pattern term) term {
	text, ok := pattern.literal()
	if !ok {
		return c.fail(errors.New("matches needs a pattern in quotes"))
	}
	compiled, err := regexp.Compile(text)
	if err != nil {
		return c.fail(err)
	}
	return textTest(func(text, _ string) bool { return compiled.MatchString(text) }, subject, pattern.eval)
}

// literal is the text of a constant string.
func (t term) literal() (string, bool) {
	if t.constant == nil || t.constant.Kind() != value.KindString {
		return "", false
	}
	text, err := t.constant.AppendText(nil)
	return string(text), err == nil
}
