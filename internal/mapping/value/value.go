// Package value holds the values that events contain and expressions compute,
// with their exact arithmetic, comparison and spelling.
package value

import (
	"fmt"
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
type Value struct {
	kind Kind
	// number also holds a bool in num, and a time as seconds in num and nanoseconds in den.
	number Number
	text   string
	items  []Item
}

// Item is an element of an array, or a field of an object.
type Item struct {
	Key   string
	Value Value
}

// Bool makes a bool.
func Bool(b bool) Value {
	if b {
		return Value{kind: KindBool, number: Number{num: 1}}
	}
	return Value{kind: KindBool}
}

// String makes a string.
func String(text string) Value { return Value{kind: KindString, text: text} }

// Borrow views bytes as a string. They must not change while it is in use.
func Borrow(text []byte) string {
	return unsafe.String(unsafe.SliceData(text), len(text)) //nolint:gosec // Saves a copy of every field of every event.
}

// Time makes a time.
func Time(at time.Time) Value {
	return Value{kind: KindTime, number: Number{num: uint64(at.Unix()), den: uint64(at.Nanosecond())}}
}

// Value makes a number.
func (n Number) Value() Value { return Value{kind: KindNumber, number: n} }

// Collection makes an array or an object.
func Collection(kind Kind, items []Item) Value { return Value{kind: kind, items: items} }

// Kind is the value's type.
func (v *Value) Kind() Kind { return v.kind }

// IsNil reports whether the value is null or missing.
func (v *Value) IsNil() bool { return v.kind == KindNil }

// IsBlank reports whether the value is null, missing or the empty string.
func (v *Value) IsBlank() bool { return v.kind == KindNil || v.kind == KindString && v.text == "" }

// IsCollection reports whether the value is an array or an object.
func (v *Value) IsCollection() bool { return v.kind == KindArray || v.kind == KindObject }

// Len is the length of a string in bytes, and 0 for any other value.
func (v *Value) Len() int { return len(v.text) }

// Items is the contents of an array or an object.
func (v *Value) Items() []Item { return v.items }

// Field finds an object's field, or returns nil. Of repeated keys the last wins.
func (v *Value) Field(key string) *Value {
	if v.kind == KindObject {
		for i := len(v.items) - 1; i >= 0; i-- {
			if v.items[i].Key == key {
				return &v.items[i].Value
			}
		}
	}
	return nil
}

func (v *Value) time() time.Time { return time.Unix(int64(v.number.num), int64(v.number.den)).UTC() }

// AsNumber reads a number, a numeric string, or a time as Unix milliseconds.
func (v *Value) AsNumber() (Number, bool) {
	switch v.kind {
	case KindNumber:
		return v.number, true
	case KindString:
		return ParseNumber(v.text)
	case KindTime:
		return Int(v.time().UnixMilli()), true
	default:
		return Number{}, false
	}
}

// AsBool reads a bool, or its spelling in a CSV cell or a header.
func (v *Value) AsBool() (truth, ok bool) {
	switch v.kind {
	case KindBool:
		return v.number.num == 1, true
	case KindString:
		truth = strings.EqualFold(v.text, "true")
		return truth, truth || strings.EqualFold(v.text, "false")
	default:
		return false, false
	}
}

// AppendText spells a scalar. IDs and members are made of these spellings, so
// they are part of the stored format: a string is itself, a number is its
// shortest plain decimal, a bool is true or false, and a time is RFC 3339 in UTC.
func (v *Value) AppendText(dst []byte) ([]byte, error) {
	switch v.kind {
	case KindString:
		return append(dst, v.text...), nil
	case KindNumber:
		return v.number.appendText(dst)
	case KindBool:
		return strconv.AppendBool(dst, v.number.num == 1), nil
	case KindTime:
		return v.time().AppendFormat(dst, time.RFC3339Nano), nil
	default:
		return dst, fmt.Errorf("%s is not a string or a number", v.Describe())
	}
}

// Describe names the value for an error message, briefly whatever it holds.
func (v *Value) Describe() string {
	const longest = 48
	switch v.kind {
	case KindNil:
		return "nil"
	case KindArray:
		return "an array"
	case KindObject:
		return "an object"
	case KindString:
		quoted := fmt.Sprintf("%.*q", longest, v.text)
		if len(v.text) > longest && len(quoted) < len(v.text)+len(`""`) {
			quoted += "..."
		}
		return quoted
	}
	text, err := v.AppendText(nil)
	if err != nil {
		return v.number.rat().FloatString(6) + "..."
	}
	if len(text) > longest {
		return string(text[:longest]) + "..."
	}
	return string(text)
}
