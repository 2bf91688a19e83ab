package payload

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"rollrank/internal/mapping/value"
)

// Nulls and empty records take no bytes, so a value's size does not bound the work.
const maxAvroSteps = MaxBytes

var (
	errAvroShort    = errors.New("not Avro of its schema: it ends too soon")
	errAvroLong     = errors.New("not Avro of its schema: bytes are left over")
	errAvroIndex    = errors.New("not Avro of its schema: a union, enum or boolean is out of range")
	errAvroTooDense = fmt.Errorf("%w: more than %d Avro values", ErrTooLarge, maxAvroSteps)
)

// avroReader keeps its first error, and reads zeros from then on.
type avroReader struct {
	data  []byte
	steps int
	err   error
}

func (r *avroReader) fail(err error) {
	if r.err == nil && err != nil {
		r.err, r.data = err, nil
	}
}

func (r *avroReader) long() int64 {
	n, size := binary.Varint(r.data)
	if size <= 0 {
		r.fail(errAvroShort)
		return 0
	}
	r.data = r.data[size:]
	return n
}

func (r *avroReader) take(size int64) []byte {
	if size < 0 || size > int64(len(r.data)) {
		r.fail(errAvroShort)
		return nil
	}
	taken := r.data[:size]
	r.data = r.data[size:]
	return taken
}

func (r *avroReader) littleEndian(size int64) uint64 {
	var word [8]byte
	copy(word[:], r.take(size))
	return binary.LittleEndian.Uint64(word[:])
}

func (r *avroReader) index(i int64, count int) (int, bool) {
	if i < 0 || i >= int64(count) {
		r.fail(errAvroIndex)
	}
	return int(i), r.err == nil
}

// blockLength is how many items come next in an array or a map, and 0 at its end.
func (r *avroReader) blockLength() int64 {
	length := r.long()
	if length < 0 {
		r.long() // The block's size in bytes.
		return -length
	}
	return length
}

func (d *Decoder) avroRoot(data []byte, root *avroType, shape *Shape) (value.Value, error) {
	d.avro = avroReader{data: data}
	v := d.avroValue(root, shape, 0)
	if len(d.avro.data) > 0 {
		d.avro.fail(errAvroLong)
	}
	return v, d.avro.err
}

func (d *Decoder) avroValue(t *avroType, shape *Shape, depth int) value.Value {
	r := &d.avro
	if r.steps++; r.steps > maxAvroSteps {
		r.fail(errAvroTooDense)
	}
	switch t.kind {
	case avroBoolean:
		truth, _ := r.index(int64(r.littleEndian(1)), 2)
		return value.Bool(truth == 1)
	case avroLong:
		if n := r.long(); shape != nil {
			return t.fromLong(n)
		}
	case avroFloat:
		if bits := r.littleEndian(4); shape != nil {
			return value.Float(float64(math.Float32frombits(uint32(bits))), 32)
		}
	case avroDouble:
		if bits := r.littleEndian(8); shape != nil {
			return value.Float(math.Float64frombits(bits), 64)
		}
	case avroBytes, avroFixed:
		size := int64(t.size)
		if t.kind == avroBytes {
			size = r.long()
		}
		if data := r.take(size); shape != nil && r.err == nil {
			v, err := t.fromBytes(data)
			r.fail(err)
			return v
		}
	case avroEnum:
		if i, ok := r.index(r.long(), len(t.names)); ok {
			return value.String(t.names[i])
		}
	case avroUnion:
		if i, ok := r.index(r.long(), len(t.children)); ok {
			return d.avroValue(t.children[i], shape, depth)
		}
	case avroRecord, avroArray, avroMap:
		switch {
		case depth == MaxDepth:
			r.fail(errTooDeep)
		case t.kind == avroRecord:
			return d.avroRecord(t, shape, depth+1)
		default:
			return d.avroBlocks(t, shape, depth+1)
		}
	}
	return value.Value{}
}

func (d *Decoder) avroRecord(t *avroType, shape *Shape, depth int) value.Value {
	mark := d.arena.Begin()
	for i := 0; i < len(t.names) && d.avro.err == nil; i++ {
		child := shape.field(t.names[i])
		if v := d.avroValue(t.children[i], child, depth); child != nil {
			d.avro.fail(d.addField(t.names[i], v))
		}
	}
	return d.arena.End(value.KindObject, mark)
}

func (d *Decoder) avroBlocks(t *avroType, shape *Shape, depth int) value.Value {
	r := &d.avro
	mark := d.arena.Begin()
	for length := r.blockLength(); length != 0 && r.err == nil; length = r.blockLength() {
		for ; length != 0 && r.err == nil; length-- {
			if t.kind == avroArray {
				if v := d.avroValue(t.children[0], shape.element(), depth); shape.element() != nil {
					r.fail(d.addElement(mark, v))
				}
				continue
			}
			key := value.Borrow(r.take(r.long()))
			child := shape.field(key)
			if v := d.avroValue(t.children[0], child, depth); child != nil {
				r.fail(d.addField(key, v))
			}
		}
	}
	if t.kind == avroArray {
		return d.arena.End(value.KindArray, mark)
	}
	return d.arena.End(value.KindObject, mark)
}

// fromLong spells dates and local timestamps with no zone, so that they are read in the configured one.
func (t *avroType) fromLong(n int64) value.Value {
	if t.date {
		return value.String(time.Date(1970, time.January, 1+int(n), 0, 0, 0, 0, time.UTC).Format(time.DateOnly))
	}
	if t.unit == 0 {
		return value.Int(n).Value()
	}
	perSecond := int64(time.Second / t.unit)
	at := time.Unix(n/perSecond, n%perSecond*int64(t.unit))
	if t.local {
		return value.String(at.UTC().Format("2006-01-02T15:04:05.999999999"))
	}
	return value.Time(at)
}

func (t *avroType) fromBytes(data []byte) (value.Value, error) {
	switch {
	case t.decimal:
		number, err := value.Decimal(data, t.scale)
		return number.Value(), err
	case t.uuid:
		return value.String(fmt.Sprintf("%x-%x-%x-%x-%x", data[:4], data[4:6], data[6:8], data[8:10], data[10:])), nil
	default:
		return value.String(value.Borrow(data)), nil
	}
}
