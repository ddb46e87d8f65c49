package doocs

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"tandem/internal/machine/channel"
)

// An answer is what the bridge says about one name.
type answer struct {
	contents
	Number       int
	Type         string // DOOCS's name for it, or in lower case Python's
	Microseconds int64
	Error        string // what the module raised
	Late         bool   // the module was not called

	lost error // the bridge ended first
}

type contents struct {
	Single  bool
	Numbers channel.Value
	Texts   []string
	Columns []contents
}

var booleans = []string{"false", "true"}

func (c contents) value(kind string) channel.Value {
	numbers := c.Numbers.Numbers
	if kind == "FLOAT" || kind == "A_FLOAT" {
		for i, x := range numbers {
			numbers[i] = channel.Shorten32(float32(x))
		}
	}
	switch {
	case c.Columns != nil:
		table := channel.Value{Kind: channel.KindTable}
		for i, column := range c.Columns {
			table.Columns = append(table.Columns, channel.Column{Name: strconv.Itoa(i), Values: column.value("")})
		}
		return table
	case c.Single && len(c.Texts) == 1:
		return channel.Text(c.Texts[0])
	case c.Texts != nil:
		return channel.Texts(c.Texts)
	case c.Single && len(numbers) == 1 && kind == "BOOL":
		return channel.Enum(int(numbers[0]), booleans)
	case c.Single && len(numbers) == 1:
		return channel.Number(numbers[0])
	}
	return channel.Numbers(numbers)
}

// describe says what can be written to a property of this type, which read as value.
func describe(kind string, value channel.Value) channel.Info {
	const exact = 1<<53 - 1
	info := channel.Info{Kind: value.Kind}
	item, array := strings.CutPrefix(kind, "A_")
	expected := channel.KindNumber
	if array {
		expected = channel.KindNumbers
	}
	whole := func(low, high float64) { info.Integer = &channel.Range{Min: low, Max: high} }
	switch item {
	case "FLOAT":
		info.Single = true
	case "DOUBLE", "float":
	case "SHORT":
		whole(math.MinInt16, math.MaxInt16)
	case "USHORT":
		whole(0, math.MaxUint16)
	case "INT":
		whole(math.MinInt32, math.MaxInt32)
	case "int":
		whole(math.MinInt32, math.MaxInt32)
		info.Caveat = "doocs4py does not say how wide the integer is, so it is taken to have 32 bits and a sign"
	case "UINT":
		whole(0, math.MaxUint32)
	case "LONG":
		whole(-exact, exact)
	case "ULONG":
		whole(0, exact)
	case "BOOL":
		expected, info.Labels = channel.KindEnum, booleans
	case "STRING":
		expected, info.MaxBytes = channel.KindText, 79
	case "TEXT":
		expected = channel.KindText
	default:
		expected = ""
	}
	if value.Kind != expected {
		info.Obstacle = "Tandem does not write its type, " + oneLine(kind)
	}
	return info
}

// python spells a fitted value so that it arrives as the Python type that the property reads
// as: JSON's 1 is an int, and 1.0 a float.
func python(info channel.Info, v channel.Value) any {
	number := func(x float64) any {
		if info.Integer != nil {
			return int64(x)
		}
		return float(x)
	}
	switch v.Kind {
	case channel.KindNumber:
		return number(v.Number)
	case channel.KindEnum:
		return v.Number != 0
	case channel.KindText:
		return v.Text
	}
	items := make([]any, len(v.Numbers))
	for i, x := range v.Numbers {
		items[i] = number(x)
	}
	return items
}

type float float64

func (x float) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(x), 'e', -1, 64), nil
}

// isRefusal reports whether an exception leaves no doubt that a write had no effect. Any
// other may be a time-out, after which the write can still land.
func isRefusal(raised string) bool {
	raised = strings.NewReplacer("-", " ", "_", " ").Replace(strings.ToLower(raised))
	has := func(words string) bool { return strings.Contains(raised, words) }
	return !slices.ContainsFunc([]string{"timeout", "time out", "timed out"}, has) &&
		slices.ContainsFunc([]string{"read only", "no permission", "permission denied", "illegal property", "illegal location"}, has)
}
