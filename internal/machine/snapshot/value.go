package snapshot

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
)

// Value is the saved value in the channel's own type. It is not held against the
// channel's range, which Info.Fit does, nor against the entry's Obstacle.
func (e Entry) Value(info channel.Info) (channel.Value, error) {
	v, err := e.convert(info)
	if err != nil && e.Line > 0 {
		return channel.Value{}, BadValue.New("%s (line %d of the snapshot): %w", e.Channel, e.Line, err)
	}
	if err != nil {
		return channel.Value{}, BadValue.New("%s: %w", e.Channel, err)
	}
	return v, nil
}

func (e Entry) convert(info channel.Info) (channel.Value, error) {
	saved := e.Saved
	if e.isEncoded {
		saved.Text = info.Charset.Decode(saved.Text)
	}
	texts := saved.Texts
	switch {
	case saved.IsZero():
		return saved, errors.New("no value was saved")
	case e.characters != nil && holdsBytes(info) && !e.isText:
		return e.bytes(info)
	case e.onlyCharacters:
		return saved, errors.New("the values do not match their count, unless they are characters, and the channel holds no bytes")
	case e.isIndex && info.Kind == channel.KindNumbers && !info.Chars && saved.Equal(channel.Text("")):
		return channel.Numbers([]float64{}), nil
	case info.Chars && saved.Kind == channel.KindText && (e.Line == 0 || e.isText || !isNumber(saved.Text)):
		return saved, nil
	case info.Kind == channel.KindTexts && saved.Equal(channel.Numbers(nil)):
		return channel.Texts([]string{}), nil
	case saved.Kind == channel.KindText:
		texts = []string{saved.Text}
	case saved.Kind == channel.KindNumber && info.Kind == channel.KindEnum:
		return state(saved.String(), info.Labels, false, true)
	case saved.Kind == channel.KindEnum && info.Kind == channel.KindEnum:
		return state(saved.String(), info.Labels, saved.Text != "", saved.Text == "")
	case saved.Kind == info.Kind:
		return saved, nil
	case saved.Kind != channel.KindTexts:
		return saved, fmt.Errorf("%s was saved, which is not of the channel's type", saved)
	}

	switch {
	case info.Kind == channel.KindTexts:
		return channel.Texts(texts), nil
	case info.Kind == channel.KindNumbers:
		numbers, err := numbersOf(texts, info)
		return channel.Numbers(numbers), err
	case info.Kind == "" || info.Kind == channel.KindTable:
		return saved, errors.New("the channel holds no value that can be restored")
	case len(texts) != 1 || saved.Kind == channel.KindTexts && info.Kind == channel.KindText:
		return saved, errors.New("a list was saved, but the channel holds one value")
	case info.Kind == channel.KindEnum && e.isIndex && isNumber(texts[0]):
		return state(texts[0], info.Labels, false, true)
	case info.Kind == channel.KindEnum:
		// A spreadsheet turns the label 1.0 into 1, which must not pass for an index.
		if x, err := number(texts[0]); err == nil && info.Numbered() && !slices.Contains(info.Labels, texts[0]) {
			return info.Fit(e.Channel, channel.Number(x))
		}
		return state(texts[0], info.Labels, true, !e.isLabel)
	case info.Kind == channel.KindText:
		return channel.Text(texts[0]), nil
	}
	numbers, err := numbersOf(texts, info)
	if err != nil {
		return saved, err
	}
	return channel.Number(numbers[0]), nil
}

func state(text string, labels []string, byLabel, byIndex bool) (channel.Value, error) {
	if at := slices.Index(labels, text); byLabel && text != "" && at >= 0 {
		if slices.Contains(labels[at+1:], text) {
			return channel.Value{}, fmt.Errorf("%q names more than one state", text)
		}
		return channel.Enum(at, labels), nil
	}
	if x, err := number(text); byIndex && err == nil && x == math.Trunc(x) && x >= 0 && x < float64(len(labels)) {
		return channel.Enum(int(x), labels), nil
	}
	return channel.Value{}, fmt.Errorf("%q is not one of the channel's states%s", text, fault.DidYouMean(text, labels))
}

func holdsBytes(info channel.Info) bool {
	return info.Chars || info.Integer != nil && info.Integer.Max <= math.MaxUint8
}

// asByte gives a byte the sign that the channel's protocol gives it. To an IOC a CHAR is signed, and to Channel Access it is not.
func asByte(x float64, info channel.Info) float64 {
	const values = 256
	switch {
	case info.Integer == nil:
	case info.Integer.Min == 0 && x < 0 && x >= math.MinInt8:
		return x + values
	case info.Integer.Max == math.MaxInt8 && x > math.MaxInt8 && x <= math.MaxUint8:
		return x - values
	}
	return x
}

// bytes is the value of an entry that is spelled as characters.
func (e Entry) bytes(info channel.Info) (channel.Value, error) {
	if areDigits(e.characters) && !e.digitsAreBytes {
		return channel.Value{}, errors.New("BURT saves bytes as characters, so these could be characters or numbers")
	}
	numbers := make([]float64, len(e.characters))
	for i, c := range e.characters {
		numbers[i] = asByte(float64(c), info)
	}
	switch text, ended, isText := channel.CharsText(numbers, info.Charset); {
	case info.Chars && isText && ended:
		return channel.Text(text), nil
	case info.Kind == channel.KindNumbers:
		return channel.Numbers(numbers), nil
	case len(numbers) != 1:
		return channel.Value{}, fmt.Errorf("%d characters were saved, but the channel holds one", len(numbers))
	}
	return channel.Number(numbers[0]), nil
}

func numbersOf(texts []string, info channel.Info) ([]float64, error) {
	numbers := make([]float64, len(texts))
	for i, text := range texts {
		x, err := number(text)
		if err != nil {
			return nil, err
		}
		if info.Integer != nil && math.Abs(x) >= 1<<53 {
			return nil, fmt.Errorf("%s is too large to be held exactly", text)
		}
		if info.Chars {
			x = asByte(x, info)
		}
		if info.Single && math.Abs(x) <= math.MaxFloat32 {
			x = channel.Shorten32(float32(x))
		}
		numbers[i] = x
	}
	return numbers, nil
}

func isNumber(text string) bool {
	_, err := number(text)
	return err == nil
}

func number(text string) (float64, error) {
	text = strings.TrimSpace(text)
	x, err := strconv.ParseFloat(text, 64)
	switch {
	case err == nil && !strings.ContainsAny(text, "xX_"):
		return x, nil
	case strings.EqualFold(text, "-nan"): // as C prints the result of 0/0
		return math.NaN(), nil
	case strings.Contains(text, ","):
		return 0, fmt.Errorf("%.40q has a comma: write a decimal point, and nothing between thousands", text)
	}
	return 0, fmt.Errorf("%.40q is not a number", text)
}
