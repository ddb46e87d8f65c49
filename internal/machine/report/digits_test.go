package report

import (
	"testing"

	"tandem/internal/machine/channel"
)

func TestAChangeIsShownWithTheDigitsThatMatter(t *testing.T) {
	for _, c := range []struct {
		from, to           float64
		now, next, between string
	}{
		{0.1, 0.22, "0.1", "0.22", "+0.12 A"},
		{499681234.5, 499681200, "499681234.5", "499681200", "-34.5 A"},
		{70.72484588623047, 70.84484588623047, "70.7248", "70.8448", "+0.12 A"},
		{70.72484588623047, 70.72484711623047, "70.724845886", "70.724847116", "+1.23e-06 A"},
		{0, 0.123456789012345, "0", "0.123457", "+0.1235 A"},
	} {
		from, to := channel.Number(c.from), channel.Number(c.to)
		change := Difference(from, to)
		if now, next, between := Beside(from, change), Beside(to, change), Signed(change, "A"); now != c.now || next != c.next || between != c.between {
			t.Errorf("%v to %v reads %s, %s, %s", c.from, c.to, now, next, between)
		}
	}
}
