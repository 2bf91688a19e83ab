package payload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/go-faster/jx"

	"rollrank/internal/mapping/value"
)

// JSON decodes the wanted parts of a JSON value, and checks the syntax of all of it.
func (d *Decoder) JSON(data []byte, shape *Shape) (value.Value, error) {
	if err := checkSize(data); err != nil {
		return value.Value{}, err
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	d.json.ResetBytes(data)
	v, err := d.jsonValue(shape, 0)
	if err != nil || d.json.Skip() != io.EOF { //nolint:errorlint // Only the bare io.EOF means that nothing follows the value.
		return value.Value{}, explainJSON(data, err)
	}
	return v, nil
}

func (d *Decoder) jsonValue(shape *Shape, depth int) (value.Value, error) {
	kind := d.json.Next()
	switch {
	case (kind == jx.Object || kind == jx.Array) && depth == MaxDepth:
		return value.Value{}, errTooDeep
	case kind == jx.Object:
		return d.jsonObject(shape, depth+1)
	case kind == jx.Array:
		return d.jsonArray(shape.element(), depth+1)
	case shape == nil:
		return value.Value{}, d.json.Skip()
	case kind == jx.String:
		text, err := d.json.StrBytes()
		return value.String(value.Borrow(text)), err
	case kind == jx.Number:
		raw, err := d.json.Raw()
		if number, ok := value.ParseNumber(value.Borrow(raw)); ok {
			return number.Value(), err
		}
		return value.String(value.Borrow(raw)), err
	case kind == jx.Bool:
		truth, err := d.json.Bool()
		return value.Bool(truth), err
	default:
		return value.Value{}, d.json.Null()
	}
}

func (d *Decoder) jsonObject(shape *Shape, depth int) (value.Value, error) {
	mark := d.arena.Begin()
	err := d.json.ObjBytes(func(_ *jx.Decoder, key []byte) error {
		name := value.Borrow(key)
		child := shape.field(name)
		v, err := d.jsonValue(child, depth)
		if err != nil || child == nil {
			return err
		}
		return d.addField(name, v)
	})
	return d.arena.End(value.KindObject, mark), err
}

func (d *Decoder) jsonArray(element *Shape, depth int) (value.Value, error) {
	mark := d.arena.Begin()
	err := d.json.Arr(func(*jx.Decoder) error {
		v, err := d.jsonValue(element, depth)
		if err != nil || element == nil {
			return err
		}
		return d.addElement(mark, v)
	})
	return d.arena.End(value.KindArray, mark), err
}

// explainJSON rewords the scanner's error, which is a chain of its own callbacks.
func explainJSON(data []byte, err error) error {
	for _, limit := range []error{errTooDeep, errTooManyElements, errTooManyValues} {
		if errors.Is(err, limit) {
			return limit
		}
	}
	if len(data) >= idFrameBytes && data[0] == idMagic {
		return errors.New("not JSON: it starts as Schema Registry framing does, which needs format: registry")
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		return fmt.Errorf("not JSON: %w, at byte %d", syntax, syntax.Offset)
	}
	return errors.New("not JSON")
}
