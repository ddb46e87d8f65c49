package pva

import (
	"errors"
	"math"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/epics"
)

// A target is the one field that a write sets: value, or an enum's value.index.
type target struct {
	*node
	bit int
}

func targetIn(top *node) (target, error) {
	n, bit := top.find("value")
	if index, offset := n.find("index"); index != nil {
		n, bit = index, bit+offset
	}
	if n == nil || n.kind() == "" {
		return target{}, errors.New("only a scalar, an array or an enum can be written")
	}
	return target{n, bit}, nil
}

// narrow adds to info what the field's type can hold.
func (t target) narrow(info *channel.Info) {
	item := t.code.item()
	switch {
	case info.Kind == channel.KindEnum:
	case info.Kind == channel.KindText && t.code.isArray():
		info.MaxBytes = max(t.bound-1, 0)
	case info.Kind == channel.KindText:
		info.MaxBytes = t.bound
	default:
		info.MaxItems, info.Single = t.bound, item == codeFloat
		if item == codeBoolean {
			info.Integer = &channel.Range{Max: 1}
		} else if item.isInteger() {
			info.Integer = epics.Whole(8*item.width(), item.isSigned())
		}
	}
}

// carries returns the value as the field holds it. A server may give a write another type than a read.
func (t target) carries(v channel.Value) (channel.Value, error) {
	switch {
	case v.Kind == channel.KindEnum:
		v = channel.Number(v.Number)
	case v.Kind == channel.KindText && t.code.isArray() && t.code.isInteger() && t.code.width() == 1:
		items := make([]float64, len(v.Text)+1)
		for i, b := range []byte(v.Text) {
			items[i] = float64(b)
		}
		v = channel.Numbers(items)
	}
	switch {
	case v.Kind != t.kind():
		return v, errors.New("the server reads it as one type and writes it as another")
	case t.code&formMask == formFixed && len(v.Numbers)+len(v.Texts) != t.bound:
		return v, errors.New("it is an array of fixed length, and the value has another")
	}
	return v, nil
}

// value adds what carries returned.
func (w writer) value(t target, v channel.Value) {
	w.oneBit(t.bit)
	if t.code.isArray() && t.code&formMask != formFixed {
		w.size(len(v.Numbers) + len(v.Texts))
	}
	switch v.Kind {
	case channel.KindText:
		w.text(v.Text)
	case channel.KindTexts:
		for _, text := range v.Texts {
			w.text(text)
		}
	case channel.KindNumbers:
		for _, x := range v.Numbers {
			w.number(t.code.item(), x)
		}
	default:
		w.number(t.code, v.Number)
	}
}

func (w writer) number(c code, x float64) {
	raw := uint64(int64(x))
	switch c {
	case codeDouble:
		raw = math.Float64bits(x)
	case codeFloat:
		raw = uint64(math.Float32bits(float32(x)))
	}
	w.uint(raw, c.width())
}

// structure starts the type of a structure with no name. Each member's name and type follow.
func (w writer) structure(members int) { w.bytes(byte(codeStruct), 0, byte(members)) }
