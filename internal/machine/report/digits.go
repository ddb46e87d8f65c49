package report

import (
	"math"
	"strings"

	"tandem/internal/machine/channel"
)

// Nobody types more digits than this. A number that has more comes from arithmetic, or from a device.
const typedDigits = 11

func isTyped(x float64) bool { return channel.Significant(x, typedDigits) == x }

// Plain shows a value whole if a person might have typed it, and otherwise with the digits that a person would.
func Plain(v channel.Value) string {
	if !v.IsNumber() {
		return v.String()
	}
	return channel.FormatNumber(channel.Significant(v.Number, typedDigits))
}

// Beside shows one end of a change. A number with many digits keeps those that show the change to four.
func Beside(v channel.Value, change float64) string {
	if !v.IsNumber() || isTyped(v.Number) {
		return v.String()
	}
	digits := max(6, magnitude(v.Number)+1) // no digit before the point is ever replaced by a zero
	if change != 0 {
		digits = max(digits, 4+magnitude(v.Number)-magnitude(change))
	}
	return channel.FormatNumber(channel.Significant(v.Number, min(digits, 17)))
}

func magnitude(x float64) int { return int(math.Floor(math.Log10(math.Abs(x)))) }

// Difference is to less from, or 0 unless both are numbers.
func Difference(from, to channel.Value) float64 {
	if !from.IsNumber() || !to.IsNumber() {
		return 0
	}
	return channel.Sum(to.Number, -from.Number)
}

// Signed shows a change with its sign and its units, such as "+0.12 A".
func Signed(change float64, units string) string {
	if channel.Significant(change, 7) != change {
		change = channel.Rounded(change, 4)
	}
	text := channel.FormatNumber(change)
	if change > 0 {
		text = "+" + text
	}
	return strings.TrimSpace(text + " " + units)
}
