package tango

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/tango/giop"
)

func TestWhatFitsSurvivesEitherByteOrderAndACutIsNoticed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &member{name: "x", access: writeOnly, format: spectrum}
		m.setType(rapid.SampledFrom(numerics[:]).Draw(t, "type").code, nil)
		number := rapid.Float64Range(-1e30, 1e30)
		if whole := m.info.Integer; whole != nil {
			number = rapid.Map(rapid.Float64Range(whole.Min, whole.Max), math.Trunc)
		}
		value, err := m.info.Fit("x", channel.Numbers(rapid.SliceOfN(number, 1, 9).Draw(t, "numbers")))
		if err != nil {
			t.Fatal(err)
		}
		e := giop.Encoder{Little: rapid.Bool().Draw(t, "little")}
		m.writeAttribute(&e, value)
		d := giop.NewDecoder(e.Bytes, e.Little)
		d.Long()
		if got, err := m.reading(readSample(d)); err != nil || d.Err() != nil || !got.Set.Equal(value) {
			t.Fatalf("%s came back as %+v: %v, %v", value, got, err, d.Err())
		}
		d = giop.NewDecoder(e.Bytes[:rapid.IntRange(0, len(e.Bytes)-9).Draw(t, "cut")], e.Little)
		d.Long()
		if readSample(d); d.Err() == nil {
			t.Fatal("a cut went unnoticed")
		}
	})
}

func FuzzResults(f *testing.F) {
	for i := range numerics {
		var e giop.Encoder
		(&member{numeric: &numerics[i]}).writeAttribute(&e, channel.Numbers([]float64{1, 0}))
		f.Add(e.Bytes, false, numerics[i].code, uint8(i))
	}
	f.Fuzz(func(t *testing.T, data []byte, little bool, code int, shape uint8) {
		fresh := func() *giop.Decoder { return giop.NewDecoder(data, little) }
		readAnswer(fresh())
		readCommand(fresh())
		readAttributes(fresh(), shape&1 == 0, "")
		_ = putFault("x", &giop.UserException{ID: "IDL:Tango/MultiDevFailed:1.0", Body: fresh()})
		m, d := &member{access: int(shape % 4), format: int(shape / 4 % 3)}, fresh()
		m.setType(code, nil)
		d.Long()
		if r, err := m.reading(readSample(d)); err == nil && r.Value.Kind != m.info.Kind && r.Severity != channel.Invalid {
			t.Fatalf("%+v is no reading of %+v", r, m)
		}
	})
}
