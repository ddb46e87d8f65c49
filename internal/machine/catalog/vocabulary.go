package catalog

import (
	_ "embed"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"tandem/internal/userfile"
)

//go:embed vocabulary.txt
var vocabularyText string

// A vocabulary maps a phrase, as stems joined by spaces, to what else it may be called.
type vocabulary map[string][]meaning

type meaning struct {
	phrase  string
	weight  float32
	literal string // in place of a phrase, text with numbers that is read as part of the query
}

// How well a channel's word answers a query's, where the same word is 1.
const (
	glossed     = 1
	synonym     = 0.95
	related     = 0.7
	abbreviated = 0.65
	embedded    = 0.55
	partial     = 0.6 // shared among the words of a phrase that are found apart
)

var builtIn = sync.OnceValue(func() vocabulary {
	v := vocabulary{}
	for line := range strings.Lines(vocabularyText) {
		if !strings.HasPrefix(line, "#") {
			same, narrower, _ := strings.Cut(line, ">")
			terms := phrases(strings.Split(same, ","))
			v.add(terms, terms, synonym)
			v.add(terms, phrases(strings.Split(narrower, ",")), related)
		}
	}
	return v
})

func phrases(texts []string) (all []string) {
	for _, text := range texts {
		words := split(text)
		for i := range words {
			words[i] = stem(words[i])
		}
		if len(words) > 0 {
			all = append(all, strings.Join(words, " "))
		}
	}
	return all
}

func (v vocabulary) add(terms, meanings []string, weight float32) {
	for _, term := range terms {
		for _, other := range meanings {
			v[term] = append(v[term], meaning{phrase: other, weight: weight})
		}
	}
}

// readGlossary reads lines of `term = "other"` or `term = ["other", ...]`, under any headings.
func readGlossary(path string) (vocabulary, error) {
	text, err := userfile.Read(path, 4)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var table map[string]any
	if err := toml.Unmarshal([]byte(text), &table); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			return nil, BadGlossary.New("%s line %d: %w", path, line, err)
		}
		return nil, BadGlossary.New("%s: %w", path, err)
	}
	v := vocabulary{}
	return v, v.addGlossary(table, path)
}

func (v vocabulary) addGlossary(table map[string]any, path string) error {
	for _, term := range slices.Sorted(maps.Keys(table)) {
		items, isList := table[term].([]any)
		if section, ok := table[term].(map[string]any); ok {
			if err := v.addGlossary(section, path); err != nil {
				return err
			}
			continue
		} else if !isList {
			items = []any{table[term]}
		}
		var plain, numbered []string
		for _, item := range append(items, term) {
			text, ok := item.(string)
			if !ok {
				return BadGlossary.New("%s: %q must be text, or a list of texts", path, term)
			}
			if strings.ContainsAny(text, "0123456789") {
				numbered = append(numbered, text)
			} else {
				plain = append(plain, text)
			}
		}
		terms := phrases(plain)
		v.add(terms, terms, glossed)
		for _, phrase := range terms {
			if numbered != nil {
				v[phrase] = append(v[phrase], meaning{literal: strings.Join(numbered, ", ")})
			}
		}
	}
	return nil
}
