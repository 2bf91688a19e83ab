package value

import (
	"fmt"
	"strings"
	"time"
)

// Equal compares two values, of which at most one is a collection. Numeric
// strings are numbers, and zone is for a string that is compared with a time.
func Equal(a, b Value, zone *time.Location) (bool, error) {
	switch {
	case a.Kind() == KindString && b.Kind() == KindString:
		if a.text() == b.text() {
			return true, nil
		}
		// Hexadecimal IDs such as 0e12 and 0e34 must not both be zero.
		return equalNumbers(a, b) && !strings.ContainsAny(a.text(), "eE") && !strings.ContainsAny(b.text(), "eE"), nil
	case a.IsBlank() || b.IsBlank():
		return a.Kind() == b.Kind(), nil
	case a.IsCollection() && b.IsCollection():
		return false, incomparable(a, b)
	case a.Kind() == KindTime || b.Kind() == KindTime:
		order, err := Compare(a, b, zone)
		return order == 0, err
	case a.Kind() == KindBool || b.Kind() == KindBool:
		left, leftOK := a.AsBool()
		right, rightOK := b.AsBool()
		return leftOK && rightOK && left == right, nil
	default:
		return equalNumbers(a, b), nil
	}
}

func equalNumbers(a, b Value) bool {
	left, ok := a.AsNumber()
	if !ok {
		return false
	}
	right, ok := b.AsNumber()
	return ok && left.Cmp(right) == 0
}

// Compare orders two times, two numbers or else two strings.
func Compare(a, b Value, zone *time.Location) (int, error) {
	if a.Kind() == KindTime || b.Kind() == KindTime {
		left, err := a.AsTime(zone, ByMagnitude)
		if err != nil {
			return 0, err
		}
		right, err := b.AsTime(zone, ByMagnitude)
		return left.Compare(right), err
	}
	left, leftOK := a.AsNumber()
	right, rightOK := b.AsNumber()
	switch {
	case leftOK && rightOK:
		return left.Cmp(right), nil
	case a.Kind() == KindString && b.Kind() == KindString:
		return strings.Compare(a.text(), b.text()), nil
	default:
		return 0, incomparable(a, b)
	}
}

func incomparable(a, b Value) error {
	return fmt.Errorf("cannot compare %s with %s", a.Describe(), b.Describe())
}
