package schema

import (
	"cmp"
	"math/big"
	"strconv"
	"strings"
)

const maxNumberSize = 1000

// A decimal is an exact number, sign × digits × 10^exponent. A float64 would
// find that 0.07 is no multiple of 0.01, and that two 20-digit ids are equal.
type decimal struct {
	sign     int    // -1, 0 or 1
	digits   string // with no zero at either end
	exponent int64
}

// parseDecimal reads a JSON number. It returns nil for one that is too long to compute with.
func parseDecimal(text string) *decimal {
	mantissa, power, hasPower := strings.Cut(strings.ToLower(text), "e")
	if !hasPower {
		power = "0"
	}
	exponent, err := strconv.ParseInt(power, 10, 32)
	if err != nil || len(text) > maxNumberSize {
		return nil
	}
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return new(decimal)
	}
	d := &decimal{sign: 1, digits: digits, exponent: exponent + int64(len(padded)-len(digits)-len(fraction))}
	if negative {
		d.sign = -1
	}
	return d
}

func (d *decimal) isInteger() bool { return d.exponent >= 0 }

// magnitude is how many digits stand before the decimal point.
func (d *decimal) magnitude() int64 { return d.exponent + int64(len(d.digits)) }

func (d *decimal) compare(other *decimal) int {
	if d.sign != other.sign {
		return cmp.Compare(d.sign, other.sign)
	}
	return d.sign * cmp.Or(cmp.Compare(d.magnitude(), other.magnitude()), strings.Compare(d.digits, other.digits))
}

// isMultipleOf never writes out a power of ten, so 1e999999999 costs nothing.
func (d *decimal) isMultipleOf(unit *decimal) bool {
	if d.sign == 0 {
		return true
	}
	if d.exponent < unit.exponent { // d has a digit further right than any multiple has
		return false
	}
	digits, _ := new(big.Int).SetString(d.digits, 10)
	modulus, _ := new(big.Int).SetString(unit.digits, 10)
	rest := new(big.Int).Exp(big.NewInt(10), big.NewInt(d.exponent-unit.exponent), modulus)
	rest.Mul(rest, digits)
	rest.Mod(rest, modulus)
	return rest.Sign() == 0
}

// count returns a whole number that is not negative as an int. A huge one is capped, as nothing is that long.
func (d *decimal) count() int {
	const huge = 1_000_000_000
	if d.magnitude() > 9 {
		return huge
	}
	n, _ := strconv.Atoi("0" + d.digits + strings.Repeat("0", int(d.exponent)))
	return n
}
