package channel

import (
	"math"
	"slices"
	"strconv"
)

// IsNumber reports whether the value is one finite number.
func (v Value) IsNumber() bool { return v.Kind == KindNumber && Finite(v.Number) }

// Widened returns a range that also holds v, if that is a finite number. A nil range holds nothing yet.
func (r *Range) Widened(v Value) *Range {
	switch {
	case !v.IsNumber():
		return r
	case r == nil:
		return &Range{Min: v.Number, Max: v.Number}
	}
	return &Range{Min: min(r.Min, v.Number), Max: max(r.Max, v.Number)}
}

// Between is point i of n equal steps, with both ends exact.
func Between(from, to float64, i, n int) float64 {
	switch i {
	case n:
		return to
	case 0:
		return from
	}
	x := Tidy(from+(to-from)*float64(i)/float64(n), max(math.Abs(from), math.Abs(to)))
	return min(max(x, min(from, to)), max(from, to))
}

// Sum adds two numbers as a person would, so that 0.1 and 0.2 give 0.3.
func Sum(a, b float64) float64 { return Tidy(a+b, math.Abs(a)+math.Abs(b)) }

// Tidy drops the noise that binary arithmetic leaves in sums of numbers up to scale.
func Tidy(x, scale float64) float64 {
	if x == 0 || !Finite(x) {
		return x
	}
	digits := 15 - int(math.Floor(math.Log10(scale))-math.Floor(math.Log10(math.Abs(x))))
	if digits < 1 {
		return 0
	}
	return Significant(x, digits)
}

// Significant rounds to a number of significant digits.
func Significant(x float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64) // FormatFloat's text always parses
	return rounded
}

// Rounded is Significant for a figure that people read: no digit before the point is replaced by a zero.
func Rounded(x float64, digits int) float64 {
	if math.Abs(x) >= math.Pow10(digits) {
		return math.Round(x)
	}
	return Significant(x, digits)
}

// Median is the middle one of some numbers or durations: the higher of two middle ones, and 0 of none.
func Median[T ~float64 | ~int64](values []T) T {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
