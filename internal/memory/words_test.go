package memory

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tandem/internal/machine/catalog"
)

func TestThePartsOfARandomIDAreNoWords(t *testing.T) {
	terms := entry{text: "plan rf2ref3bpmx set attenuator2"}.terms(stems{})
	for term, want := range map[string]bool{"rf2ref3bpmx": true, stems{}.of("attenuator"): true, "rf": false, "ref": false} {
		if (terms[term] > 0) != want {
			t.Errorf("%s has the weight %d", term, terms[term])
		}
	}
}

func TestAPassageKeepsEveryWordAndIsFoundByEachInAnyCase(t *testing.T) {
	word := rapid.StringMatching(`[a-zäéñж]{1,9}[0-9]{0,2}`)
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(word, 1, 20).Draw(t, "words")
		gap := rapid.SampledFrom([]string{" ", "\n", "\r\n\r\n", "\n\n## ", strings.Repeat(" x", 700) + " "}).Draw(t, "gap")
		have := map[string]bool{}
		for _, e := range passages(rapid.SampledFrom([]string{"a.md", "a.txt", "a.html"}).Draw(t, "name"), strings.Join(words, gap)) {
			if len(e.text) > longestPassage {
				t.Fatalf("a passage has %d bytes", len(e.text))
			}
			for term := range e.terms(stems{}) {
				have[term] = true
			}
		}
		for _, w := range words {
			if wishes := parse(strings.ToUpper(w), nil); len(wishes) != 1 || !have[wishes[0].ways[0].terms[0]] {
				t.Fatalf("%q is not found: %v", w, wishes)
			}
		}
	})
}

func FuzzSearchText(f *testing.F) {
	f.Add("# A\nb\n===\n<h1>c</h1> SR01:X 007", "beam position monitor ca://x:1")
	synonyms, _ := catalog.Synonyms(f.TempDir())
	f.Fuzz(func(t *testing.T, text, query string) {
		wishes := parse(query, synonyms)
		for _, e := range append(passages("a.md", text), passages("a.html", text)...) {
			if shown := excerpt(e.text, wishes[:min(len(wishes), mostWishes)], stems{}); len(e.text) > longestPassage || strings.Contains(shown, "\n") {
				t.Fatalf("%q gives %q", e.text, shown)
			}
		}
	})
}
