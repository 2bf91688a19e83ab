package value

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// Number is an exact fraction, so that no operation on it rounds, not even
// division. The zero Number is not valid.
type Number struct {
	negative bool
	// num/den need not be in lowest terms. Zero is never negative.
	num, den uint64
	// wide replaces the other fields when they cannot hold the number.
	wide *big.Rat
}

// Past these a text is not a number, which keeps arithmetic on it cheap.
const (
	maxNumberLength = 100
	maxExponent     = 400
)

// Int makes a signed integer.
func Int(i int64) Number {
	if i < 0 {
		return Number{negative: true, num: -uint64(i), den: 1}
	}
	return Uint(uint64(i))
}

// Uint makes an unsigned integer.
func Uint(u uint64) Number { return Number{num: u, den: 1} }

func fraction(negative bool, num, den uint64) Number {
	return Number{negative: negative && num != 0, num: num, den: den}
}

func fromRat(r *big.Rat) Number {
	if num := new(big.Int).Abs(r.Num()); num.IsUint64() && r.Denom().IsUint64() {
		return fraction(r.Sign() < 0, num.Uint64(), r.Denom().Uint64())
	}
	return Number{wide: r}
}

func (n Number) rat() *big.Rat {
	if n.wide != nil {
		return n.wide
	}
	r := new(big.Rat).SetFrac(new(big.Int).SetUint64(n.num), new(big.Int).SetUint64(n.den))
	if n.negative {
		r.Neg(r)
	}
	return r
}

// PowerOfTen is 10 to a small exponent, which may be negative.
func PowerOfTen(exponent int) Number {
	power, ten := Uint(1), Uint(10)
	for range max(exponent, -exponent) {
		power = power.mul(ten)
	}
	if exponent < 0 {
		return power.inverse()
	}
	return power
}

// Float reads a binary float of 32 or 64 bits as the shortest decimal that
// identifies it, which is what its writer meant. NaN and infinities become strings.
func Float(f float64, bits int) Value {
	format := byte('f')
	if size := math.Abs(f); size > 1e19 || size < 1e-19 && size != 0 {
		format = 'e'
	}
	var buffer [48]byte
	if n, ok := ParseNumber(Borrow(strconv.AppendFloat(buffer[:0], f, format, -1, bits))); ok {
		return n.Value()
	}
	return String(strconv.FormatFloat(f, 'g', -1, bits))
}

// Decimal reads a big-endian two's-complement integer with scale digits after the point.
func Decimal(unscaled []byte, scale int) (Number, error) {
	const maxBytes, wordBytes = 64, 8
	if len(unscaled) > maxBytes || max(scale, -scale) > maxExponent {
		return Number{}, errors.New("a decimal is too large")
	}
	negative := len(unscaled) > 0 && int8(unscaled[0]) < 0
	var word int64
	filler := byte(0)
	if negative {
		word, filler = -1, 0xff
	}
	for len(unscaled) > 1 && unscaled[0] == filler && (int8(unscaled[1]) < 0) == negative {
		unscaled = unscaled[1:]
	}
	if len(unscaled) <= wordBytes {
		for _, b := range unscaled {
			word = word<<8 | int64(b)
		}
		return Int(word).mul(PowerOfTen(-scale)), nil
	}
	whole := new(big.Int).SetBytes(unscaled)
	if negative {
		whole.Sub(whole, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
	}
	return fromRat(new(big.Rat).SetInt(whole)).mul(PowerOfTen(-scale)), nil
}

// ParseNumber reads a decimal such as -12, 007, 2.55, .5 or 1.5e3.
func ParseNumber(text string) (Number, bool) {
	if text == "" || len(text) > maxNumberLength {
		return Number{}, false
	}
	i := 0
	if text[0] == '-' || text[0] == '+' {
		i++
	}
	var num, den uint64 = 0, 1
	digits, pointed := 0, false
	for ; i < len(text); i++ {
		if digit := text[i] - '0'; digit <= 9 {
			num = num*10 + uint64(digit)
			digits++
			if pointed {
				den *= 10
			}
		} else if text[i] == '.' && !pointed {
			pointed = true
		} else {
			break
		}
	}
	if digits == 0 || text[i-1] == '.' {
		return Number{}, false
	}
	const safeDigits = 19
	if i == len(text) && digits <= safeDigits {
		return fraction(text[0] == '-', num, den), true
	}
	if i < len(text) && !isExponent(text[i:]) {
		return Number{}, false
	}
	// The copy keeps text from escaping on the fast path.
	r, ok := new(big.Rat).SetString(strings.Clone(text))
	if !ok {
		return Number{}, false
	}
	return fromRat(r), true
}

func isExponent(text string) bool {
	const longest = len("e-0400")
	if text[0] != 'e' && text[0] != 'E' || len(text) > longest {
		return false
	}
	exponent, err := strconv.Atoi(text[1:])
	return err == nil && max(exponent, -exponent) <= maxExponent
}

var errEndless = errors.New("a quotient with endless decimals has no spelling: use round()")

func (n Number) appendText(dst []byte) ([]byte, error) {
	if n.wide == nil && (n.den == 1 || n.num%n.den == 0) {
		if n.negative {
			dst = append(dst, '-')
		}
		return strconv.AppendUint(dst, n.num/n.den, 10), nil
	}
	r := n.rat()
	digits, exact := r.FloatPrec()
	if !exact {
		return dst, errEndless
	}
	return append(dst, r.FloatString(digits)...), nil
}

// Int64 converts a whole number that fits.
func (n Number) Int64() (int64, bool) {
	if n.wide != nil {
		return 0, false
	}
	whole := n.num
	if n.den != 1 {
		if whole%n.den != 0 {
			return 0, false
		}
		whole /= n.den
	}
	if n.negative {
		return -int64(whole), whole <= 1<<63
	}
	return int64(whole), whole < 1<<63
}
