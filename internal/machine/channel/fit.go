package channel

import (
	"math"
	"strconv"
	"strings"

	"tandem/internal/fault"
)

// Unfit is the fault of a value that the server would alter or misread.
var Unfit = fault.Define("channel.unfit_value", fault.Refused, "Give a value of the channel's own type and range.")

// Fit returns v in the channel's own type, or refuses it if the server would cut,
// clamp, wrap or reinterpret it. The only change it makes is to round to the
// precision of a 32-bit channel. Messages call the channel name.
func (info Info) Fit(name string, v Value) (Value, error) {
	refuse := func(why string) (Value, error) {
		shown := v.String()
		if v.Kind == KindText {
			shown = strconv.Quote(v.Text)
		}
		return Value{}, Unfit.New("%s = %s %s", name, shown, why)
	}
	switch {
	case info.Kind == "" && !v.IsZero():
		return refuse("has a value, but the command takes none")
	case info.Kind == "":
		return v, nil
	case v.IsZero():
		return Value{}, Unfit.New("%s needs a value", name)
	case info.Kind == KindTable:
		return refuse("cannot be written: tables are read-only")
	case info.Kind == KindEnum:
		index, why := info.state(v)
		if why != "" {
			return refuse(why)
		}
		return Enum(index, info.Labels), nil
	case info.Kind == KindTexts && v.Equal(Numbers(nil)): // an empty list has no type
		return Texts([]string{}), nil
	case info.Chars && v.Kind == KindText:
		info.MaxBytes = max(info.MaxItems-1, 0) // which leaves room for its NUL
	case v.Kind != info.Kind:
		return refuse("is not " + kindNames[info.Kind])
	case info.MaxItems > 0 && len(v.Numbers)+len(v.Texts) > info.MaxItems:
		return refuse("has more than the " + strconv.Itoa(info.MaxItems) + " items that the channel holds")
	}

	fitted, why := v, ""
	switch v.Kind {
	case KindNumber:
		fitted.Number, why = info.number(v.Number)
	case KindText:
		why = info.text(v.Text)
	case KindNumbers:
		fitted.Numbers = make([]float64, len(v.Numbers))
		for i := 0; i < len(v.Numbers) && why == ""; i++ {
			fitted.Numbers[i], why = info.number(v.Numbers[i])
		}
	default:
		for i := 0; i < len(v.Texts) && why == ""; i++ {
			why = info.text(v.Texts[i])
		}
	}
	if why != "" {
		return refuse(why)
	}
	return fitted, nil
}

var kindNames = map[Kind]string{KindNumber: "a number", KindText: "text", KindNumbers: "a list of numbers", KindTexts: "a list of texts"}

// Shorten32 is the shortest decimal that a 32-bit float stands for, so that 0.1 reads
// as 0.1. Drivers pass every 32-bit reading through it, and so readings equal fitted values.
func Shorten32(x float32) float64 {
	// Text takes too long for a frame of a million. Powers of ten up to 22 are exact, so arithmetic gives the same for most sizes.
	exact := float64(x)
	size := math.Abs(exact)
	if size < 1<<24 && size == float64(int32(size)) {
		return exact
	}
	// The gap below a power of two is narrower than the one above it, so its nearest decimal may not be its shortest.
	if bits := math.Float32bits(x); size > 1e-12 && size < 1e5 && bits<<9 != 0 {
		const log10Of2 = 1233 // in 4096ths
		exponent := int(bits>>23&0xFF) - 127
		for scale := math.Pow10(4 - exponent*log10Of2>>12); scale <= 1e22; scale *= 10 {
			if short := math.RoundToEven(exact*scale) / scale; float32(short) == x {
				return short
			}
		}
	}
	short, _ := strconv.ParseFloat(strconv.FormatFloat(float64(x), 'g', -1, 32), 64) // FormatFloat's text always parses
	return short
}

func (info Info) number(x float64) (fitted float64, why string) {
	if info.Single {
		x = Shorten32(float32(x))
	}
	switch {
	case !Finite(x):
		why = "is not a finite number of the channel's type"
	case info.Integer != nil && x != math.Trunc(x):
		why = "is not a whole number, and the channel would cut it"
	case info.Integer != nil && !info.Integer.Holds(x):
		why = "does not fit the channel's type, which holds " + info.Integer.String()
	case info.Drive != nil && !info.Drive.Holds(x):
		why = "is outside the device's own limits of " + info.Drive.String()
		if info.DriveCause != "" {
			why += ": " + info.DriveCause
		}
	}
	return x, why
}

func (info Info) text(s string) (why string) {
	raw, whole := info.Charset.Encode(s)
	switch {
	case strings.Contains(s, "\uFFFD"):
		return "has a character that was not saved as UTF-8, or that the server gave in another character set than control.charset"
	case !whole:
		return "has a character that " + string(info.Charset) + " lacks"
	case strings.ContainsRune(s, 0):
		return "holds a NUL character, where the channel would cut it"
	case info.MaxBytes > 0 && len(raw) > info.MaxBytes:
		return "is longer than the " + strconv.Itoa(info.MaxBytes) + " bytes that the channel holds"
	}
	return ""
}

// Holds reports whether x lies in the range. NaN never does.
func (r Range) Holds(x float64) bool { return x >= r.Min && x <= r.Max }

func (r Range) String() string { return FormatNumber(r.Min) + " to " + FormatNumber(r.Max) }
