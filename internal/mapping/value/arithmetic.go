package value

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"math/bits"
)

var (
	errOverflow     = errors.New("overflow: the result does not fit in 64 bits")
	errTooPrecise   = errors.New("the result has too many decimal places")
	errDivideByZero = errors.New("division by zero")
	errExponent     = errors.New("an exponent must be a whole number from -64 to 64")
)

// Add is n + m.
func (n Number) Add(m Number) (Number, error) { return n.add(m).checked() }

// Sub is n - m.
func (n Number) Sub(m Number) (Number, error) { return n.add(m.Neg()).checked() }

// Mul is n * m.
func (n Number) Mul(m Number) (Number, error) { return n.mul(m).checked() }

// Div is n / m.
func (n Number) Div(m Number) (Number, error) {
	if m.Sign() == 0 {
		return n, errDivideByZero
	}
	return n.mul(m.inverse()).checked()
}

// Mod is the remainder of n / m, with the sign of n.
func (n Number) Mod(m Number) (Number, error) {
	if m.Sign() == 0 {
		return n, errDivideByZero
	}
	return n.Sub(n.mul(m.inverse()).Trunc().mul(m))
}

// Pow is n to a whole power.
func (n Number) Pow(m Number) (Number, error) {
	const largest = 64
	exponent, ok := m.Int64()
	if !ok || exponent < -largest || exponent > largest {
		return n, errExponent
	}
	step := Number.Mul
	if exponent < 0 {
		step, exponent = Number.Div, -exponent
	}
	power := Uint(1)
	var err error
	for ; exponent > 0 && err == nil; exponent-- {
		power, err = step(power, n)
	}
	return power, err
}

// checked refuses a result that neither int64 nor uint64 could hold.
func (n Number) checked() (Number, error) {
	const maxDenominatorBits = 2048
	switch {
	case n.wide == nil && n.num <= 1<<63:
		return n, nil
	case n.Cmp(Int(math.MinInt64)) < 0 || n.Cmp(Uint(math.MaxUint64)) > 0:
		return n, errOverflow
	case n.wide != nil && n.wide.Denom().BitLen() > maxDenominatorBits:
		return n, errTooPrecise
	default:
		return n, nil
	}
}

func (n Number) add(m Number) Number {
	if n.wide == nil && m.wide == nil {
		left, right, den := n.num, m.num, n.den
		var overLeft, overRight, overDen uint64
		if n.den != m.den {
			overLeft, left = bits.Mul64(n.num, m.den)
			overRight, right = bits.Mul64(m.num, n.den)
			overDen, den = bits.Mul64(n.den, m.den)
		}
		sum, carry := bits.Add64(left, right, 0)
		switch {
		case overLeft|overRight|overDen|carry != 0:
		case n.negative == m.negative:
			return fraction(n.negative, sum, den)
		case left >= right:
			return fraction(n.negative, left-right, den)
		default:
			return fraction(m.negative, right-left, den)
		}
	}
	return fromRat(new(big.Rat).Add(n.rat(), m.rat()))
}

func (n Number) mul(m Number) Number {
	overNum, num := bits.Mul64(n.num, m.num)
	overDen, den := bits.Mul64(n.den, m.den)
	if n.wide == nil && m.wide == nil && overNum|overDen == 0 {
		return fraction(n.negative != m.negative, num, den)
	}
	return fromRat(new(big.Rat).Mul(n.rat(), m.rat()))
}

func (n Number) inverse() Number {
	if n.wide != nil {
		return Number{wide: new(big.Rat).Inv(n.wide)}
	}
	return fraction(n.negative, n.den, n.num)
}

// Neg is -n.
func (n Number) Neg() Number {
	if n.wide != nil {
		return Number{wide: new(big.Rat).Neg(n.wide)}
	}
	return fraction(!n.negative, n.num, n.den)
}

// Abs is n without its sign.
func (n Number) Abs() Number {
	if n.Sign() < 0 {
		return n.Neg()
	}
	return n
}

// Sign is -1, 0 or 1.
func (n Number) Sign() int {
	switch {
	case n.wide != nil:
		return n.wide.Sign()
	case n.negative:
		return -1
	default:
		return cmp.Compare(n.num, 0)
	}
}

// Cmp is -1, 0 or 1 as n is below, at or above m.
func (n Number) Cmp(m Number) int {
	if n.wide != nil || m.wide != nil {
		return n.rat().Cmp(m.rat())
	}
	if n.negative != m.negative {
		return cmp.Compare(n.Sign(), m.Sign())
	}
	leftHigh, leftLow := bits.Mul64(n.num, m.den)
	rightHigh, rightLow := bits.Mul64(m.num, n.den)
	order := cmp.Compare(leftHigh, rightHigh)
	if order == 0 {
		order = cmp.Compare(leftLow, rightLow)
	}
	if n.negative {
		return -order
	}
	return order
}

// Trunc rounds toward zero.
func (n Number) Trunc() Number {
	if n.wide != nil {
		return fromRat(new(big.Rat).SetInt(new(big.Int).Quo(n.wide.Num(), n.wide.Denom())))
	}
	return fraction(n.negative, n.num/n.den, 1)
}

// Floor rounds down.
func (n Number) Floor() Number {
	whole := n.Trunc()
	if whole.Cmp(n) > 0 {
		return whole.add(Int(-1))
	}
	return whole
}

// Ceil rounds up.
func (n Number) Ceil() Number { return n.Neg().Floor().Neg() }

// Round rounds to some decimal places, and halves away from zero.
func (n Number) Round(places int) Number {
	half := fraction(n.Sign() < 0, 1, 2)
	return n.mul(PowerOfTen(places)).add(half).Trunc().mul(PowerOfTen(-places))
}

// MinorUnits is n × 10^decimals, if that is whole. A producer that computes in
// binary floats writes 15.30 as 15.299999999999999, so a difference past the
// 15th digit is dropped, provided that it is also far below one unit.
func (n Number) MinorUnits(decimals int) (units Number, whole bool) {
	if decimals > 0 {
		n = n.mul(PowerOfTen(decimals))
	}
	if n.wide == nil && (n.den == 1 || n.num%n.den == 0) {
		return n, true
	}
	units = n.Round(0)
	noise := n.add(units.Neg()).Abs()
	return units, noise.mul(Uint(1e15)).Cmp(n.Abs()) <= 0 && noise.Cmp(fraction(false, 1, 1000)) < 0
}
