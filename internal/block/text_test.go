package block

import (
	"math"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestPlainSpellsOutWhatATerminalWouldObey(t *testing.T) {
	for text, want := range map[string]string{
		"5 µA\tok\r\nnext": "5 µA\tok\nnext",
		"\x1b[2Jgone":      `\x1b[2Jgone`,
		"7 A\r1 A":         `7 A\x0d1 A`,
		"\u009b31m":        `\u009b31m`,
		"\x9b31m":          "\ufffd31m",
		"a\u202eb\u200bc":  `a\u202eb\u200bc`,
		"\U000e0041\x7f":   `\U000e0041\x7f`,
	} {
		if got := Plain(text); got != want {
			t.Errorf("Plain(%q) = %q, want %q", text, got, want)
		}
	}
	if got := Line("a\r\nb\tc"); got != "a b c" {
		t.Errorf("Line gave %q", got)
	}
}

func TestNoBytesGetAControlCharacterThrough(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line := Line(string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + rapid.String().Draw(t, "text"))
		if !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) || Line(line) != line {
			t.Fatalf("got %q", line)
		}
	})
}

func TestCellDisarmsFormulasAndKeepsNumbers(t *testing.T) {
	for _, safe := range []string{"-1.5", "+3", "-1e-07", "SR:A-1", "", "a=b"} {
		if Cell(safe) != safe {
			t.Errorf("Cell(%q) = %q", safe, Cell(safe))
		}
	}
	for _, formula := range []string{"=1+1", "-1+2", "+A1", "@SUM(A1)", " =1", "-Infinity", "-E1", "-1\n*A1", "-1;A1", "＝1"} {
		if Cell(formula) != "'"+formula {
			t.Errorf("Cell(%q) = %q", formula, Cell(formula))
		}
	}
}

func TestThinningKeepsSpikesAndEnds(t *testing.T) {
	var s Series
	for i := range 100_000 {
		s.X, s.Y = append(s.X, float64(i)), append(s.Y, 1)
	}
	s.Y[31_337], s.Y[77_001], s.Y[5] = 9, -9, math.NaN()
	thin := s.Thinned(200)
	if len(thin.X) > 202 || slices.Max(thin.Y) != 9 || slices.Min(thin.Y) != -9 || thin.X[0] != 0 || thin.X[len(thin.X)-1] != 99_999 || !slices.IsSorted(thin.X) {
		t.Errorf("thinned to %v", thin)
	}
}

func TestACellIsSafeWhereRowsAreSplitAtSemicolonsOrTabs(t *testing.T) {
	if got := Cell("\t=1;=1+1; b\n=A1;-2"); got != "\t'=1;'=1+1; b\n'=A1;-2" {
		t.Error(got)
	}
}

func TestClipKeepsWholeCharactersAndMarksTheCut(t *testing.T) {
	for bytes, want := range []string{"…", "5…", "5…", "5µ…", "5µA", "5µA"} {
		if got := Clip("5µA", bytes); got != want {
			t.Errorf("%d bytes: got %q, want %q", bytes, got, want)
		}
	}
}
