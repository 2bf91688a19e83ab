package payload

import (
	"errors"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"rollrank/internal/mapping/value"
)

var errProtobuf = errors.New("not Protobuf of its schema")

// wireField is one occurrence of a field in a message's bytes.
type wireField struct {
	number   protowire.Number
	wireType protowire.Type
	word     uint64
	data     []byte
}

// read takes the field's value off the front of data.
func (w *wireField) read(data []byte) (rest []byte, err error) {
	size := -1
	switch w.wireType {
	case protowire.VarintType:
		w.word, size = protowire.ConsumeVarint(data)
	case protowire.Fixed32Type:
		var word uint32
		word, size = protowire.ConsumeFixed32(data)
		w.word = uint64(word)
	case protowire.Fixed64Type:
		w.word, size = protowire.ConsumeFixed64(data)
	case protowire.BytesType:
		w.data, size = protowire.ConsumeBytes(data)
	case protowire.StartGroupType:
		w.data, size = protowire.ConsumeGroup(w.number, data)
	}
	if size < 0 {
		return nil, errProtobuf
	}
	return data[size:], nil
}

func (d *Decoder) protobuf(data []byte, message *protoMessage, shape *Shape) (value.Value, error) {
	const keptFields = 1 << 14
	if cap(d.wire) > keptFields {
		d.wire = nil
	}
	return d.protoMessage(data, message, shape, 0)
}

// protoMessage splits a message into fields once, then decodes the wanted ones.
func (d *Decoder) protoMessage(data []byte, message *protoMessage, shape *Shape, depth int) (value.Value, error) {
	if depth == MaxDepth {
		return value.Value{}, errTooDeep
	}
	start := len(d.wire)
	defer func() {
		clear(d.wire[start:])
		d.wire = d.wire[:start]
	}()
	if err := d.splitFields(data); err != nil {
		return value.Value{}, err
	}
	if message.unwrap != nil {
		shape = everything
	}
	mark := d.arena.Begin()
	for i := range message.fields {
		field := &message.fields[i]
		if err := d.addProtoField(field, d.wire[start:], shape.field(field.name), depth+1); err != nil {
			return value.Value{}, err
		}
	}
	object := d.arena.End(value.KindObject, mark)
	if message.unwrap != nil {
		return message.unwrap(object.Items())
	}
	return object, nil
}

func (d *Decoder) splitFields(data []byte) (err error) {
	for len(data) > 0 {
		number, wireType, size := protowire.ConsumeTag(data)
		if size < 0 {
			return errProtobuf
		}
		if len(d.wire) >= MaxValues {
			return errTooManyValues
		}
		d.wire = append(d.wire, wireField{number: number, wireType: wireType})
		if data, err = d.wire[len(d.wire)-1].read(data[size:]); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) addProtoField(field *protoField, wire []wireField, shape *Shape, depth int) error {
	decode := (*Decoder).protoSingular
	switch {
	case shape == nil:
		return nil
	case field.isMap:
		decode = (*Decoder).protoMap
	case field.repeated:
		decode = (*Decoder).protoList
	}
	v, err := decode(d, field, wire, shape, depth)
	if err != nil {
		return err
	}
	return d.addField(field.name, v)
}

// protoSingular follows Protobuf's rules for repeats: the last scalar wins,
// messages merge, and another field of the oneof clears this one.
func (d *Decoder) protoSingular(field *protoField, wire []wireField, shape *Shape, depth int) (value.Value, error) {
	var last *wireField
	var merged []byte
	for i := range wire {
		switch occurrence := &wire[i]; {
		case occurrence.number != field.number:
			if slices.Contains(field.rivals, occurrence.number) {
				last = nil
			}
		case occurrence.wireType != field.wireType:
			return value.Value{}, errProtobuf
		case last == nil || field.message == nil:
			last, merged = occurrence, slices.Clip(occurrence.data)
		default:
			merged = append(merged, occurrence.data...)
		}
	}
	switch {
	case last == nil:
		return field.absent, nil
	case field.message != nil:
		return d.protoMessage(merged, field.message, shape, depth)
	default:
		return field.scalar(last), nil
	}
}

func (d *Decoder) protoList(field *protoField, wire []wireField, shape *Shape, depth int) (value.Value, error) {
	mark := d.arena.Begin()
	var err error
	for i := 0; i < len(wire) && err == nil && shape.element() != nil; i++ {
		switch occurrence := &wire[i]; {
		case occurrence.number != field.number:
		case occurrence.wireType == field.wireType:
			var element value.Value
			if element, err = d.protoSingular(field, wire[i:i+1], shape.element(), depth); err == nil {
				err = d.addElement(mark, element)
			}
		case occurrence.wireType == protowire.BytesType && field.message == nil:
			err = d.addPacked(mark, field, occurrence.data)
		default:
			err = errProtobuf
		}
	}
	return d.arena.End(value.KindArray, mark), err
}

func (d *Decoder) addPacked(mark int, field *protoField, data []byte) (err error) {
	for len(data) > 0 && err == nil {
		element := wireField{wireType: field.wireType}
		if data, err = element.read(data); err == nil {
			err = d.addElement(mark, field.scalar(&element))
		}
	}
	return err
}

func (d *Decoder) protoMap(field *protoField, wire []wireField, shape *Shape, depth int) (value.Value, error) {
	mark := d.arena.Begin()
	for i := range wire {
		if wire[i].number != field.number {
			continue
		}
		entry, err := d.protoSingular(field, wire[i:i+1], everything, depth)
		if err != nil {
			return value.Value{}, err
		}
		key, err := d.arena.Text(entry.Field("key"))
		if err == nil && shape.field(key) != nil {
			err = d.addField(key, entry.Field("value"))
		}
		if err != nil {
			return value.Value{}, err
		}
	}
	return d.arena.End(value.KindObject, mark), nil
}

func (f *protoField) scalar(wire *wireField) value.Value {
	switch word := wire.word; f.kind {
	case protoreflect.BoolKind:
		return value.Bool(word != 0)
	case protoreflect.EnumKind:
		if symbol := f.enum.ByNumber(protoreflect.EnumNumber(word)); symbol != nil {
			return value.String(string(symbol.Name()))
		}
		return value.Int(int64(int32(word))).Value()
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		return value.Int(int64(int32(word))).Value()
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		return value.Int(int64(word)).Value()
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		return value.Int(protowire.DecodeZigZag(word)).Value()
	case protoreflect.FloatKind:
		return value.Float(float64(math.Float32frombits(uint32(word))), 32)
	case protoreflect.DoubleKind:
		return value.Float(math.Float64frombits(word), 64)
	case protoreflect.StringKind, protoreflect.BytesKind:
		return value.String(value.Borrow(wire.data))
	default:
		return value.Uint(word).Value()
	}
}
