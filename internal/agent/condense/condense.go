package condense

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

const (
	bulk         = 1500 // bytes, past which a collection of numbers is summed up
	smallBulk    = 300  // the same, in a tree that would otherwise not fit
	typedDigits  = 10   // a number with no more may be a person's own, and stays as it is
	loneDigits   = 8
	listedDigits = 5
	mostFields   = 32 // of an object that is a record, and not a collection
)

// Within returns a tree whose JSON has at most about limit bytes. shortened reports whether
// it lacks more than digits, in which case the caller should keep the whole somewhere.
func Within(tree any, limit int) (small any, shortened bool) {
	tree = rounded(tree, loneDigits)
	small = summed(tree, bulk)
	if len(JSON(small)) > limit {
		small = summed(tree, smallBulk)
	}
	whole := small
	for room := limit; room > 0 && len(JSON(small)) > limit; room = room * 3 / 4 {
		small = trimmed(whole, max(room/40, 1), max(room, 80))
	}
	text := JSON(small)
	if len(text) > limit {
		return ends(text, limit/2), true
	}
	return small, text != JSON(tree)
}

// rounded takes the noise off computed numbers. Those that stand among several others keep fewer digits.
func rounded(tree any, digits int) any {
	if number, is := tree.(json.Number); is {
		mantissa, _, _ := strings.Cut(strings.ToLower(number.String()), "e")
		x, err := number.Float64()
		if spelt := strings.TrimLeft(strings.Replace(mantissa, ".", "", 1), "-0"); err != nil || len(spelt) <= typedDigits || !strings.Contains(mantissa, ".") {
			return number
		}
		return round(x, digits)
	}
	numbers := 0
	mapChildren(tree, func(child any) any {
		if _, is := child.(json.Number); is {
			numbers++
		}
		return nil
	})
	_, isList := tree.([]any)
	if digits = loneDigits; isList && numbers > 2 || numbers > 12 {
		digits = listedDigits
	}
	return mapChildren(tree, func(child any) any { return rounded(child, digits) })
}

// round keeps three decimals of a large number too: an RF frequency is set to a fraction of a hertz.
func round(x float64, digits int) json.Number {
	if size := math.Abs(x); size >= 1 && size < 1e13 {
		digits = max(digits, int(math.Log10(size))+4)
	}
	return json.Number(strconv.FormatFloat(x, 'g', digits, 64))
}

// trimmed cuts each collection to so many entries, and each text to so many bytes.
func trimmed(tree any, entries, bytes int) any {
	switch value := tree.(type) {
	case string:
		return ends(value, bytes)
	case []any:
		if len(value) > entries+1 {
			last := entries / 3
			gap := fmt.Sprintf("[%d entries are left out]", len(value)-entries)
			tree = slices.Concat(value[:entries-last], []any{gap}, value[len(value)-last:])
		}
	case Object:
		if keep := max(entries, mostFields); len(value) > keep {
			tree = append(value[:keep:keep], Field{"left_out", count(len(value) - keep)})
		}
	}
	return mapChildren(tree, func(child any) any { return trimmed(child, entries, bytes) })
}

// ends keeps the end of a text too, which is where a traceback is.
func ends(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	last := bytes / 3
	return fmt.Sprintf("%s\n[%d bytes are left out]\n%s",
		strings.ToValidUTF8(text[:bytes-last], ""), len(text)-bytes, strings.ToValidUTF8(text[len(text)-last:], ""))
}

func count(n int) json.Number { return json.Number(strconv.Itoa(n)) }
