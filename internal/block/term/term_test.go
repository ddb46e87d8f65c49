package term

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"tandem/internal/block"
)

func same(t *testing.T, got, want string) {
	t.Helper()
	if want = strings.TrimPrefix(want, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestTableWrapsProseAndNeverCutsANameOrNumber(t *testing.T) {
	same(t, Renderer{Width: 30}.Table([]string{"channel", "value", "about"}, [][]string{
		{"SR01A-PC-HSTR-01:SETI", "-1.25 A", "the first horizontal corrector"}, {"温度", "3"}}), `
channel                  value  about
─────────────────────  ───────  ────────────────
SR01A-PC-HSTR-01:SETI  -1.25 A  the first
                                horizontal
                                corrector
温度                         3`)
}

func TestMarkdownKeepsWhatWasSaid(t *testing.T) {
	source := "# Orbit\nSet **two** *of* `a_b` &amp; \\&amp; [docs](http://x/y) <b>\nSR*:HSTR*:I, SR*-A-*:I, *BPM* and 2*3*4\n\n" +
		"1. one\n3. three\n   - a long nested item that has to be wrapped\n\n> quoted\n\n```\nx = 1\n```\n\n|a|b|\n|-|-|\n|`Q`|10|"
	want := `
Orbit

Set two of a_b & &amp; docs (http://x/y)
<b>
SR*:HSTR*:I, SR*-A-*:I, *BPM* and 2*3*4

1. one
3. three
   • a long nested item that has to be
     wrapped

│ quoted

  x = 1

a   b
─  ──
Q  10`
	same(t, Renderer{Width: 40}.Markdown(source), want)
	same(t, ansi.Strip(Renderer{Width: 40, Colour: true}.Markdown(source)), want)
}

func TestChartNamesItsSeriesWithoutColour(t *testing.T) {
	x := []float64{0, 1, 2, 3}
	got := Renderer{Width: 50}.Chart("Scan", block.Chart{XLabel: "amps", Series: []block.Series{{Name: "up", X: x, Y: x}, {Name: "flat", X: x, Y: []float64{1, 1, 1, 1}}}})
	lines := strings.Split(got, "\n")
	if !strings.HasPrefix(lines[1], "3 ┤") || !strings.HasPrefix(lines[chartRows], "0 ┤a") || !strings.Contains(lines[10], "b") || lines[len(lines)-1] != "a up   b flat" {
		t.Errorf("got\n%s", got)
	}
	for _, line := range lines {
		if widthOf(line) > 50 {
			t.Errorf("too wide: %s", line)
		}
	}
	same(t, Renderer{}.Chart("", block.Chart{}), "(no points)")
}

func TestProgressShowsTheShareDoneAndTheTimeLeft(t *testing.T) {
	same(t, Renderer{Width: 30}.Progress(5, 10, 61400*time.Millisecond), "█████░░░░░  5/10  1m1s left")
	same(t, Renderer{Width: 22}.Progress(0, 0, 0), "░░░░ 0/0")
}

func TestNoBlockCanControlTheTerminal(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\x1b[2J", "&#27;[2J", "&#x202e;", "&#13;", "\u009b", "\a", "\r", "\n", "\n\n", " ", "   ", "\t", "`", "```", "*", "_",
		"[a](", ")", "<", ">", "<!--", "|a|\n|-|\n|", "- ", "1. ", "# ", "[a]: ", "a long word", "\\", "温"})
	ours := regexp.MustCompile("\x1b\\[[0-9;]*m")
	rapid.Check(t, func(t *rapid.T) {
		s := strings.Join(rapid.SliceOf(pieces).Draw(t, "text"), "")
		r := Renderer{Width: rapid.IntRange(0, 60).Draw(t, "width"), Colour: rapid.Bool().Draw(t, "colour")}
		values := rapid.SliceOf(rapid.Float64()).Draw(t, "values")
		series := block.Series{Name: s, X: values, Y: values}
		for _, b := range []block.Block{{Title: s, Text: s}, {JSON: []byte(s)}, {Image: &block.Image{Path: s}}, block.OfTable(s, []string{s}, [][]string{{s, s}}),
			block.OfChart(s, block.Chart{XLabel: s, YLabel: s, Series: []block.Series{series, series}})} {
			got := r.Block(b)
			if r.Colour {
				got = ours.ReplaceAllString(got, "")
			}
			if strings.ContainsFunc(got, func(c rune) bool { return unicode.IsControl(c) && c != '\n' && c != '\t' || c == '\u202e' }) {
				t.Fatalf("got %q", got)
			}
		}
	})
}

func BenchmarkTableOfAHundredThousandRows(b *testing.B) {
	rows := make([][]string, 100_000)
	for i := range rows {
		rows[i] = []string{fmt.Sprintf("SR%05d-PC-HSTR:SETI", i), fmt.Sprint(float64(i) / 7), "A", "NO_ALARM"}
	}
	for b.Loop() {
		Renderer{Width: 100, Colour: true}.Table([]string{"channel", "value", "units", "severity"}, rows)
	}
}
