package channel_test

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tandem/internal/machine/channel"
)

func TestPatternsMatchAndCaptureAsARegularExpressionWould(t *testing.T) {
	pieces := map[string]string{"a": "a", "/": "/", ":": ":", "é": "é", "*": "(.*?)", "?": ".", "[a-é]": "[a-é]", "[!a]": "[^a]", "[*-]": `[*\-]`}
	written := []string{"a", "/", ":", "é", "*", "*", "?", "[a-é]", "[!a]", "[*-]"}
	rapid.Check(t, func(t *rapid.T) {
		var text, expression string
		for _, piece := range rapid.SliceOfN(rapid.SampledFrom(written), 0, 5).Draw(t, "pattern") {
			text, expression = text+piece, expression+pieces[piece]
		}
		p, err := channel.CompilePattern(text)
		if err != nil {
			t.Fatal(err)
		}
		peer := regexp.MustCompile("^" + expression + "$")
		for _, name := range rapid.SliceOfN(rapid.StringOfN(rapid.SampledFrom([]rune("a/:é*-")), 0, 6, -1), 20, 20).Draw(t, "names") {
			want := peer.FindStringSubmatch(name)
			got, ok := p.Captures(name)
			if ok != (want != nil) || p.Match(name) != ok || ok && !slices.Equal(got, want[1:]) {
				t.Fatalf("%q on %q: %q, %v; want %q", text, name, got, ok, want)
			}
		}
	})
}

func TestManyStarsDoNotMakeMatchingExponential(t *testing.T) {
	p, err := channel.CompilePattern(strings.Repeat("*a", 200) + "b")
	if err != nil || p.Match(strings.Repeat("a", 500)) {
		t.Fatal("matched, or", err)
	}
}

func TestAMalformedPatternIsRefused(t *testing.T) {
	for _, text := range []string{"SR[01", "SR[]", "SR[!]", "SR[9-1]", "SR[03-12]"} {
		if _, err := channel.CompilePattern(text); !errors.Is(err, channel.BadName) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func FuzzAPatternFilledFromANameIsThatName(f *testing.F) {
	f.Add("SR0[1-3]?-*:*", "SR02A-PC:SETI")
	f.Fuzz(func(t *testing.T, text, name string) {
		p, err := channel.CompilePattern(text)
		if err != nil {
			return
		}
		if filled, ok := p.Fill(p, name); ok != p.Match(name) || ok && filled != name {
			t.Fatalf("filled as %q, %v", filled, ok)
		}
	})
}
