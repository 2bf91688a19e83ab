// Package expression compiles the expressions of a configuration. The syntax is
// expr-lang's; the meaning is defined here and in package value.
package expression

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/mapping/payload"
	"rollrank/internal/mapping/value"
)

// Env is what expressions read, and their working memory, for one goroutine.
type Env struct {
	Record    *kgo.Record
	Timestamp time.Time
	// Root is the record's value, and Item the current element under each.
	Root, Item value.Value

	// element is # in a predicate.
	element   value.Value
	arguments []value.Value
	arena     value.Arena
	embedded  payload.Decoder
	// err is the first failure of the current evaluation, which runs on with nil.
	err error
}

// Expression is a compiled expression. It is safe for concurrent use.
type Expression struct {
	eval evaluator
	// UsesItem reports whether it reads item, directly or through a field.
	UsesItem bool
	// PerIncrease reports whether it has the factor increase, which Eval takes as 1.
	PerIncrease bool
}

type evaluator func(*Env) value.Value

// Eval computes the expression. Its result is valid until env.Reset.
func (x *Expression) Eval(env *Env) (value.Value, error) {
	env.err = nil
	result := x.eval(env)
	return result, env.err
}

// Test computes the expression as a condition.
func (x *Expression) Test(env *Env) (bool, error) {
	env.err = nil
	truth := env.test(x.eval)
	return truth, env.err
}

// Reset frees the results of earlier evaluations for reuse.
func (e *Env) Reset() {
	e.arena.Reset()
	e.embedded.Reset()
}

// fail notes an error, if there is one, and returns nil.
func (e *Env) fail(err error) value.Value {
	if e.err == nil {
		e.err = err
	}
	return value.Value{}
}

func (e *Env) test(condition evaluator) bool {
	v := condition(e)
	truth, ok := v.AsBool()
	if !ok && !v.IsBlank() {
		e.fail(fmt.Errorf("%s is not true or false: compare it with something", v.Describe()))
	}
	return truth
}

func (e *Env) number(v value.Value) value.Number {
	number, ok := v.AsNumber()
	if !ok {
		e.fail(fmt.Errorf("%s is not a number", v.Describe()))
		return value.Int(0)
	}
	return number
}

func (e *Env) integer(v value.Value) int {
	n, ok := e.number(v).Int64()
	if !ok {
		e.fail(fmt.Errorf("%s is not a whole number", v.Describe()))
		return 0
	}
	return int(n)
}

func (e *Env) text(v value.Value) string {
	text, err := e.arena.Text(v)
	e.fail(err)
	return text
}

// elements takes nil as an empty array.
func (e *Env) elements(v value.Value) []value.Item {
	if !v.IsNil() && v.Kind() != value.KindArray {
		e.fail(fmt.Errorf("%s is not an array", v.Describe()))
		return nil
	}
	return v.Items()
}

func (e *Env) arithmetic(operation operation, a, b value.Value) value.Value {
	if a.IsNil() || b.IsNil() {
		return value.Value{}
	}
	result, err := operation(e.number(a), e.number(b))
	if err != nil {
		return e.fail(err)
	}
	return result.Value()
}
