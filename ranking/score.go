package ranking

import (
	"strconv"
	"strings"
)

// Score is an exact amount: Units of 10^-Decimals.
type Score struct {
	Units    int64
	Decimals int
}

// String shows every decimal, as in 15.30.
func (s Score) String() string {
	text := strconv.FormatInt(s.Units, 10)
	if s.Decimals == 0 {
		return text
	}
	digits := strings.TrimPrefix(text, "-")
	sign := text[:len(text)-len(digits)]
	digits = strings.Repeat("0", max(0, s.Decimals+1-len(digits))) + digits
	point := len(digits) - s.Decimals
	return sign + digits[:point] + "." + digits[point:]
}

// MarshalJSON writes a number that has never been a float.
func (s Score) MarshalJSON() ([]byte, error) { return []byte(s.String()), nil }
