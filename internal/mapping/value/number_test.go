package value

import (
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"
)

// randomDecimal has up to 24 digits, so that it falls on both sides of 64 bits.
func randomDecimal(random *rand.Rand) string {
	digits := func(n int) (text string) {
		for range n {
			text += strconv.Itoa(random.IntN(10))
		}
		return text
	}
	text := []string{"", "-"}[random.IntN(2)] + digits(1+random.IntN(1+random.IntN(21)))
	if random.IntN(2) == 0 {
		text += "." + digits(1+random.IntN(3))
	}
	return text
}

func TestArithmeticAgreesWithBigRat(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	lowest, _ := new(big.Rat).SetString("-9223372036854775808")
	highest, _ := new(big.Rat).SetString("18446744073709551615")
	operations := []struct {
		ours  func(a, b Number) (Number, error)
		model func(z, a, b *big.Rat) *big.Rat
	}{{Number.Add, (*big.Rat).Add}, {Number.Sub, (*big.Rat).Sub}, {Number.Mul, (*big.Rat).Mul}, {Number.Div, (*big.Rat).Quo}}
	for range 5000 {
		got, want := Int(0), new(big.Rat)
		for range 5 {
			text, operation := randomDecimal(random), operations[random.IntN(len(operations))]
			operand, ok := ParseNumber(text)
			exact, _ := new(big.Rat).SetString(text)
			if !ok || got.Cmp(operand) != want.Cmp(exact) {
				t.Fatalf("%s does not parse, or compares wrongly with %s", text, want)
			}
			if exact.Sign() == 0 {
				continue
			}
			var err error
			got, err = operation.ours(got, operand)
			want = operation.model(new(big.Rat), want, exact)
			if overflows := want.Cmp(lowest) < 0 || want.Cmp(highest) > 0; overflows != (err != nil) {
				t.Fatalf("%s gives the error %v", want, err)
			} else if overflows {
				break
			}
			rounded, _ := new(big.Rat).SetString(want.FloatString(2))
			floor := new(big.Rat).SetInt(new(big.Int).Div(want.Num(), want.Denom()))
			if got.rat().Cmp(want) != 0 || got.Sign() != want.Sign() || got.Round(2).rat().Cmp(rounded) != 0 || got.Floor().rat().Cmp(floor) != 0 {
				t.Fatalf("got %s, want %s, or its rounding differs", got.rat(), want)
			}
		}
	}
}

func TestFloatProductsKeepTheirCents(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 20_000 {
		cents, count := random.Int64N(1_000_000), random.Int64N(2000)-1000
		product := Float(float64(cents)/100*float64(count), 64)
		units, whole := product.number().MinorUnits(2)
		if got, _ := units.Int64(); !whole || got != cents*count {
			t.Fatalf("%d cents × %d, sent as %s, is %d", cents, count, product.Describe(), got)
		}
	}
}

func TestNotNumbers(t *testing.T) {
	for _, text := range []string{"", "-", ".", "1.", "1.2.3", " 1", "1,000", "0x10", "1/2", "1_000", "NaN", "Inf", "1e", "1e401", "e1", "--1"} {
		if _, ok := ParseNumber(text); ok {
			t.Errorf("%q is read as a number", text)
		}
	}
}
