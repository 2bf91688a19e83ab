// Package value holds the values that events contain and expressions compute,
// with their exact arithmetic, comparison and spelling.
package value

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"
)

// Kind is the type of a Value.
type Kind uint8

// The kinds.
const (
	KindNil Kind = iota
	KindBool
	KindNumber
	KindString
	KindTime
	KindArray
	KindObject
)

// Value is any value. The zero Value is nil.
//
// It is packed into four words, the most that the compiler keeps in registers.
// Only this file knows the layout:
//
//	bool           first is 1 if true
//	number         first/second, or data is a *big.Rat
//	string         data has first bytes
//	time           first is seconds, and second is nanoseconds
//	array, object  data has first Items
type Value struct {
	// tag is the Kind, and negativeTag.
	tag           uint8
	data          unsafe.Pointer
	first, second uint64
}

const negativeTag = 1 << 7

// Item is an element of an array, or a field of an object.
type Item struct {
	Key   string
	Value Value
}

// Bool makes a bool.
func Bool(b bool) Value {
	if b {
		return Value{tag: uint8(KindBool), first: 1}
	}
	return Value{tag: uint8(KindBool)}
}

// String makes a string.
func String(text string) Value {
	return Value{tag: uint8(KindString), data: unsafe.Pointer(unsafe.StringData(text)), first: uint64(len(text))}
}

// Borrow views bytes as a string. They must not change while it is in use.
func Borrow(text []byte) string {
	return unsafe.String(unsafe.SliceData(text), len(text))
}

// Time makes a time.
func Time(at time.Time) Value {
	return Value{tag: uint8(KindTime), first: uint64(at.Unix()), second: uint64(at.Nanosecond())}
}

// Value makes a number.
func (n Number) Value() Value {
	tag := uint8(KindNumber)
	if n.negative {
		tag |= negativeTag
	}
	return Value{tag: tag, data: unsafe.Pointer(n.wide), first: n.num, second: n.den}
}

// Collection makes an array or an object.
func Collection(kind Kind, items []Item) Value {
	if kind != KindObject {
		kind = KindArray
	}
	return Value{tag: uint8(kind), data: unsafe.Pointer(unsafe.SliceData(items)), first: uint64(len(items))}
}

// Kind is the value's type.
func (v Value) Kind() Kind { return Kind(v.tag &^ negativeTag) }

// IsNil reports whether the value is null or missing.
func (v Value) IsNil() bool { return v.Kind() == KindNil }

// IsBlank reports whether the value is null, missing or the empty string.
func (v Value) IsBlank() bool { return v.Kind() == KindNil || v.Kind() == KindString && v.first == 0 }

// IsCollection reports whether the value is an array or an object.
func (v Value) IsCollection() bool { return v.Kind() == KindArray || v.Kind() == KindObject }

// Len is the length of a string in bytes, and 0 for any other value.
func (v Value) Len() int { return len(v.text()) }

// Items is the contents of an array or an object.
func (v Value) Items() []Item {
	if !v.IsCollection() {
		return nil
	}
	return unsafe.Slice((*Item)(v.data), v.first)
}

// Field is an object's field, and nil if there is none.
func (v Value) Field(key string) Value {
	field, _ := v.Lookup(key)
	return field
}

// Lookup finds an object's field. Of repeated keys the last wins.
func (v Value) Lookup(key string) (field Value, found bool) {
	if v.Kind() == KindObject {
		items := v.Items()
		for i := range slices.Backward(items) {
			if items[i].Key == key {
				return items[i].Value, true
			}
		}
	}
	return Value{}, false
}

func (v Value) time() time.Time { return time.Unix(int64(v.first), int64(v.second)).UTC() }

// text is empty for any value but a string.
func (v Value) text() string {
	if v.Kind() != KindString {
		return ""
	}
	return unsafe.String((*byte)(v.data), v.first)
}

// number is for a value of KindNumber.
func (v Value) number() Number {
	return Number{negative: v.tag&negativeTag != 0, num: v.first, den: v.second, wide: (*big.Rat)(v.data)}
}

// AsNumber reads a number, a numeric string, or a time as Unix milliseconds.
func (v Value) AsNumber() (Number, bool) {
	switch v.Kind() {
	case KindNumber:
		return v.number(), true
	case KindString:
		return ParseNumber(v.text())
	case KindTime:
		return Int(v.time().UnixMilli()), true
	default:
		return Number{}, false
	}
}

// AsBool reads a bool, or its spelling in a CSV cell or a header.
func (v Value) AsBool() (truth, ok bool) {
	switch v.Kind() {
	case KindBool:
		return v.first == 1, true
	case KindString:
		truth = strings.EqualFold(v.text(), "true")
		return truth, truth || strings.EqualFold(v.text(), "false")
	default:
		return false, false
	}
}

// AppendText spells a scalar. IDs and members are made of these spellings, so
// they are part of the stored format: a string is itself, a number is its
// shortest plain decimal, a bool is true or false, and a time is RFC 3339 in UTC.
func (v Value) AppendText(dst []byte) ([]byte, error) {
	switch v.Kind() {
	case KindString:
		return append(dst, v.text()...), nil
	case KindNumber:
		return v.number().appendText(dst)
	case KindBool:
		return strconv.AppendBool(dst, v.first == 1), nil
	case KindTime:
		return v.time().AppendFormat(dst, time.RFC3339Nano), nil
	default:
		return dst, fmt.Errorf("%s is not a string or a number", v.Describe())
	}
}

// Describe names the value for an error message, briefly whatever it holds.
func (v Value) Describe() string {
	const longest = 48
	switch v.Kind() {
	case KindNil:
		return "nil"
	case KindArray:
		return "an array"
	case KindObject:
		return "an object"
	case KindString:
		quoted := fmt.Sprintf("%.*q", longest, v.text())
		if len(v.text()) > longest && len(quoted) < len(v.text())+len(`""`) {
			quoted += "..."
		}
		return quoted
	}
	text, err := v.AppendText(nil)
	if err != nil {
		return v.number().rat().FloatString(6) + "..."
	}
	if len(text) > longest {
		return string(text[:longest]) + "..."
	}
	return string(text)
}
