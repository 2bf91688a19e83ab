package expression

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"

	"rollrank/internal/mapping/payload"
	"rollrank/internal/mapping/value"
)

// maxNodes bounds an expression with its fields written out.
const maxNodes = 50_000

// ErrIncrease refuses a use of increase whose total would depend on the order of a streak's frames.
var ErrIncrease = errors.New("increase may stand only as a factor of the score of a sum board, as in increase * price")

// Scope is the names that one source's expressions may use.
type Scope struct {
	// Shape gathers the paths that the expressions read.
	Shape  *payload.Shape
	Zone   *time.Location
	Fields map[string]string
	Streak bool

	hasItem    bool
	itemShapes []*payload.Shape
	// KafkaUsed lists the parts of the record that the expressions read, such as kafka.key.
	KafkaUsed []string
}

// Compile prepares an expression that gives a scalar.
func (s *Scope) Compile(text string) (*Expression, error) {
	c := &compiler{scope: s}
	return c.finish(c.text(text))
}

// CompileEach prepares the expression for an array, whose elements later expressions know as item.
func (s *Scope) CompileEach(text string) (*Expression, error) {
	c := &compiler{scope: s}
	array := c.text(text)
	s.hasItem, s.itemShapes = true, array.elementShapes()
	return c.finish(array)
}

// CheckField finds the faults of a field, without wanting the paths that it reads.
func (s Scope) CheckField(name string) error {
	if slices.Contains([]string{"kafka", "$env", "null"}, name) || name == "item" && s.hasItem || name == "increase" && s.Streak {
		return fmt.Errorf("the name %s is taken: choose another", name)
	}
	s.Shape, s.itemShapes, s.KafkaUsed = &payload.Shape{}, nil, nil
	c := &compiler{scope: &s}
	c.field(name)
	return c.err
}

// term is a compiled node.
type term struct {
	eval evaluator
	// shapes are the places in the payload that the value may come from.
	shapes      []*payload.Shape
	constant    *value.Value
	perIncrease bool
}

func constant(v value.Value) term {
	return term{eval: func(*Env) value.Value { return v }, constant: &v}
}

func (t term) elementShapes() (shapes []*payload.Shape) {
	for _, shape := range t.shapes {
		shapes = append(shapes, shape.WantElements())
	}
	return shapes
}

// compiler keeps its first error, and goes on with nil in place of the faulty node.
type compiler struct {
	scope *Scope
	// source is the text that the current node is in.
	source []rune
	// expanding is the fields that the current node is inside, innermost last.
	expanding     []string
	elementShapes []*payload.Shape
	nodes         int
	usesItem      bool
	err           error
}

func (c *compiler) fail(err error) term {
	if c.err == nil {
		c.err = err
	}
	return constant(value.Value{})
}

func (c *compiler) finish(t term) (*Expression, error) {
	return &Expression{eval: t.eval, UsesItem: c.usesItem, PerIncrease: t.perIncrease}, c.err
}

func (c *compiler) text(text string) term {
	node, source, err := parse(text)
	if err != nil {
		return c.fail(err)
	}
	defer func(outer []rune) { c.source = outer }(c.source)
	c.source = source
	return c.factor(node)
}

// operand compiles a node where increase may not stand.
func (c *compiler) operand(node ast.Node) term {
	t := c.factor(node)
	if t.perIncrease {
		return c.fail(ErrIncrease)
	}
	return t
}

// whole compiles an operand of which, if it is a collection, any part may be read.
func (c *compiler) whole(node ast.Node) term {
	t := c.operand(node)
	for _, shape := range t.shapes {
		shape.WantWhole()
	}
	return t
}

// factor compiles any node.
func (c *compiler) factor(node ast.Node) term {
	if c.nodes++; c.nodes > maxNodes || c.err != nil {
		return c.fail(fmt.Errorf("the expression has more than %d parts, counting those of its fields", maxNodes))
	}
	switch node := node.(type) {
	case *ast.NilNode:
		return constant(value.Value{})
	case *ast.BoolNode:
		return constant(value.Bool(node.Value))
	case *ast.StringNode:
		return constant(value.String(node.Value))
	case *ast.IntegerNode:
		return constant(value.Int(int64(node.Value)).Value())
	case *ast.FloatNode:
		return c.decimal(node)
	case *ast.ArrayNode:
		return c.collection(value.KindArray, node.Nodes)
	case *ast.MapNode:
		return c.collection(value.KindObject, node.Pairs)
	case *ast.IdentifierNode:
		return c.name(node.Value)
	case *ast.PointerNode:
		return c.pointer(node)
	case *ast.ChainNode:
		return c.factor(node.Node)
	case *ast.MemberNode:
		return c.member(node)
	case *ast.SliceNode:
		return c.slice(node)
	case *ast.UnaryNode:
		return c.unary(node)
	case *ast.BinaryNode:
		return c.binary(node)
	case *ast.ConditionalNode:
		return c.conditional(node)
	case *ast.BuiltinNode:
		return c.call(node.Name, node.Arguments)
	case *ast.CallNode:
		return c.call(node.Callee.String(), node.Arguments)
	case *ast.VariableDeclaratorNode:
		return c.fail(errors.New("let is not supported: name the value under fields"))
	default:
		return c.fail(fmt.Errorf("%s is not supported", node))
	}
}

// decimal reads the literal's own digits, because the parser has rounded it to binary.
func (c *compiler) decimal(node *ast.FloatNode) term {
	digits := string(c.source[node.Location().From:node.Location().To])
	if number, ok := value.ParseNumber(strings.ReplaceAll(digits, "_", "")); ok {
		return constant(number.Value())
	}
	return constant(value.Float(node.Value, 64))
}

func (c *compiler) collection(kind value.Kind, nodes []ast.Node) term {
	keys, values := make([]term, len(nodes)), make([]term, len(nodes))
	fixed := true
	for i, node := range nodes {
		keys[i] = constant(value.String(""))
		if pair, ok := node.(*ast.PairNode); ok {
			keys[i], node = c.operand(pair.Key), pair.Value
		}
		values[i] = c.whole(node)
		fixed = fixed && keys[i].constant != nil && values[i].constant != nil
	}
	eval := func(e *Env) value.Value {
		mark := e.arena.Begin()
		for i := range values {
			key := keys[i].eval(e)
			e.arena.Add(e.text(key), values[i].eval(e))
		}
		return e.arena.End(kind, mark)
	}
	if fixed {
		return c.fold(eval)
	}
	return term{eval: eval}
}

// fold evaluates now what does not depend on the event, so that its faults stop the start.
func (c *compiler) fold(eval evaluator) term {
	env := &Env{}
	result := eval(env)
	if env.err != nil {
		return c.fail(env.err)
	}
	return constant(result)
}

func (c *compiler) conditional(node *ast.ConditionalNode) term {
	if node.Cond == node.Exp1 {
		return c.fail(errors.New("?: with nothing between is not supported: use ??"))
	}
	condition, yes, no := c.operand(node.Cond).eval, c.factor(node.Exp1), c.factor(node.Exp2)
	if yes.perIncrease != no.perIncrease {
		return c.fail(ErrIncrease)
	}
	return term{shapes: slices.Concat(yes.shapes, no.shapes), perIncrease: yes.perIncrease, eval: func(e *Env) value.Value {
		if e.test(condition) {
			return yes.eval(e)
		}
		return no.eval(e)
	}}
}
