package expression

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"rollrank/internal/mapping/payload"
	"rollrank/internal/mapping/value"
)

func (c *compiler) root() term {
	return term{shapes: []*payload.Shape{c.scope.Shape}, eval: func(e *Env) value.Value { return e.Root }}
}

func (c *compiler) name(name string) term {
	_, isField := c.scope.Fields[name]
	switch {
	case name == "$env":
		return c.root()
	case name == "null":
		return constant(value.Value{})
	case name == "kafka":
		return c.fail(errKafkaPart)
	case name == "item" && c.scope.hasItem:
		c.usesItem = true
		return term{shapes: c.scope.itemShapes, eval: func(e *Env) value.Value { return e.Item }}
	case name == "increase" && c.scope.Streak:
		return term{perIncrease: true, eval: constant(value.Int(1).Value()).eval}
	case isField && (len(c.expanding) == 0 || c.expanding[len(c.expanding)-1] != name):
		return c.field(name)
	case name == "increase" && !isField:
		return c.fail(errors.New("increase needs a streak, and this source has none: " +
			"give it one, or give it its own increase under fields, or leave it out of the board's sources"))
	default:
		// Inside its own definition, a field's name is the event's field.
		return fieldOf(c.root(), name)
	}
}

func (c *compiler) field(name string) term {
	if slices.Contains(c.expanding, name) {
		return c.fail(fmt.Errorf("fields refer to each other in a circle: %s, %s", strings.Join(c.expanding, ", "), name))
	}
	c.expanding = append(c.expanding, name)
	defer func() { c.expanding = c.expanding[:len(c.expanding)-1] }()
	return c.text(c.scope.Fields[name])
}

func (c *compiler) pointer(node *ast.PointerNode) term {
	if node.Name != "" {
		return c.fail(fmt.Errorf("#%s is not supported", node.Name))
	}
	return term{shapes: c.elementShapes, eval: func(e *Env) value.Value { return e.element }}
}

func fieldOf(object term, name string) term {
	var shapes []*payload.Shape
	for _, shape := range object.shapes {
		shapes = append(shapes, shape.WantField(name))
	}
	owner := object.eval
	return term{shapes: shapes, eval: func(e *Env) value.Value { return owner(e).Field(name) }}
}

func (c *compiler) member(node *ast.MemberNode) term {
	property, isName := node.Property.(*ast.StringNode)
	if owner, ok := node.Node.(*ast.IdentifierNode); ok && owner.Value == "kafka" && isName {
		return c.kafka(property.Value)
	}
	if isName {
		return fieldOf(c.operand(node.Node), property.Value)
	}
	owner, index := c.whole(node.Node), c.operand(node.Property).eval
	if owner.constant != nil && owner.constant.Kind() == value.KindObject {
		return lookUp(owner.constant.Items(), index)
	}
	return term{eval: func(e *Env) value.Value {
		collection, key := owner.eval(e), index(e)
		if key.IsNil() || !collection.IsCollection() {
			return value.Value{}
		}
		if collection.Kind() == value.KindObject {
			return collection.Field(e.text(key))
		}
		return elementAt(collection.Items(), e.integer(key))
	}}
}

// lookUp indexes a map literal, which may be a price list of thousands of gifts.
func lookUp(items []value.Item, index evaluator) term {
	table := make(map[string]value.Value, len(items))
	for i := range items {
		table[items[i].Key] = items[i].Value
	}
	return term{eval: func(e *Env) value.Value {
		if key := index(e); !key.IsNil() {
			return table[e.text(key)]
		}
		return value.Value{}
	}}
}

// elementAt counts a negative index from the end.
func elementAt(items []value.Item, index int) value.Value {
	if index < 0 {
		index += len(items)
	}
	if index < 0 || index >= len(items) {
		return value.Value{}
	}
	return items[index].Value
}

func (c *compiler) slice(node *ast.SliceNode) term {
	bound := func(node ast.Node) func(e *Env, length, otherwise int) int {
		if node == nil {
			return func(_ *Env, _, otherwise int) int { return otherwise }
		}
		eval := c.operand(node).eval
		return func(e *Env, length, _ int) int {
			v := eval(e)
			index := e.integer(v)
			if index < 0 {
				index += length
			}
			return min(max(index, 0), length)
		}
	}
	owner, from, to := c.whole(node.Node).eval, bound(node.From), bound(node.To)
	span := func(e *Env, length int) (start, end int) {
		start = from(e, length, 0)
		return start, max(start, to(e, length, length))
	}
	return term{eval: func(e *Env) value.Value {
		switch v := owner(e); v.Kind() {
		case value.KindNil:
			return v
		case value.KindArray:
			start, end := span(e, len(v.Items()))
			return value.Collection(value.KindArray, v.Items()[start:end])
		default:
			characters := []rune(e.text(v))
			start, end := span(e, len(characters))
			return value.String(string(characters[start:end]))
		}
	}}
}

var errKafkaPart = errors.New(`a record has kafka.key, kafka.topic, kafka.timestamp and kafka.headers["name"]; a field of the event named kafka is $env.kafka`)

var kafkaParts = map[string]evaluator{
	"key":       func(e *Env) value.Value { return bytesOrNil(e.Record.Key) },
	"topic":     func(e *Env) value.Value { return value.String(e.Record.Topic) },
	"timestamp": func(e *Env) value.Value { return value.Time(e.Timestamp) },
	"headers": func(e *Env) value.Value {
		mark := e.arena.Begin()
		for _, header := range e.Record.Headers {
			e.arena.Add(header.Key, bytesOrNil(header.Value))
		}
		return e.arena.End(value.KindObject, mark)
	},
}

func bytesOrNil(data []byte) value.Value {
	if data == nil {
		return value.Value{}
	}
	return value.String(value.Borrow(data))
}

func (c *compiler) kafka(part string) term {
	eval := kafkaParts[part]
	if eval == nil {
		return c.fail(fmt.Errorf("kafka.%s is not supported: %w", part, errKafkaPart))
	}
	if name := "kafka." + part; !slices.Contains(c.scope.KafkaUsed, name) {
		c.scope.KafkaUsed = append(c.scope.KafkaUsed, name)
	}
	return term{eval: eval}
}
