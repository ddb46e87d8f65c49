package catalog

import (
	"path/filepath"
	"strings"
)

// Stem is the form in which the vocabulary has a word.
func Stem(word string) string { return stem(word) }

// A Synonym is what else something is called: a phrase, as stems joined by spaces, or numbered devices that the glossary names.
type Synonym struct {
	Phrase  string
	Weight  float32 // 1 for the same meaning, and less for a related one
	Devices []string
}

// Synonyms gives the built-in vocabulary and a workspace's glossary, by phrase.
func Synonyms(dir string) (map[string][]Synonym, error) {
	glossary, err := readGlossary(filepath.Join(dir, "glossary.toml"))
	all := map[string][]Synonym{}
	for _, v := range []vocabulary{builtIn(), glossary} {
		for phrase, meanings := range v {
			for _, m := range meanings {
				other := Synonym{Phrase: m.phrase, Weight: m.weight}
				if m.literal != "" {
					other.Devices = strings.Split(m.literal, ", ")
				}
				all[phrase] = append(all[phrase], other)
			}
		}
	}
	return all, err
}
