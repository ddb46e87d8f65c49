package tango

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tandem/internal/machine/channel"
)

func TestANameKeepsItsPartsInAnyLetterCase(t *testing.T) {
	const word = `[a-z][a-z0-9_.-]{0,5}`
	rapid.Check(t, func(t *rapid.T) {
		want := name{place{host: rapid.SampledFrom([]string{"", "db:10000", "[::1]:1"}).Draw(t, "host"),
			device: rapid.StringMatching(word+`(/`+word+`/`+word+`)?`).Draw(t, "device")}, rapid.StringMatching(word+`(\(\))?`).Draw(t, "member")}
		want.direct = want.host != "" && !want.isAlias() && rapid.Bool().Draw(t, "direct")
		text := rapid.SampledFrom([]string{want.String(), strings.ToUpper(want.String())}).Draw(t, "text")
		if got, err := parseName(text); err != nil || got != want {
			t.Fatalf("%s gave %#v, %v", text, got, err)
		}
	})
}

func FuzzANameReadsBackAndHoldsNoWildcard(f *testing.F) {
	for _, seed := range []string{"sr/ps/1/Current", "box:4567/sr/ps/1/On()#dbase=no", "db:1/dipole/Current#dbase=yes", "dipole_*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, err := parseName(text)
		if errors.Is(err, channel.BadName) {
			return
		}
		if again, err := parseName(n.String()); err != nil || again != n || strings.ContainsAny(n.path(), "*%") {
			t.Fatalf("%#v became %#v, %v", n, again, err)
		}
	})
}
