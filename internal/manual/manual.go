// Package manual finds pages and sections of the manual.
package manual

import (
	"cmp"
	"io/fs"
	"slices"
	"strings"

	"tandem/docs"
	"tandem/internal/block"
)

// A Section is the text under one heading.
type Section struct {
	Page    string `json:"page"`
	Heading string `json:"heading"`
	Text    string `json:"text"`

	score int
}

// Pages lists the pages by name.
func Pages() []string {
	names, _ := fs.Glob(docs.Pages, "*.md") // the pattern is sound
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, ".md")
	}
	return names
}

// Page returns a page by its name, or by its path as a hint gives it.
func Page(name string) (text string, found bool) {
	content, err := docs.Pages.ReadFile(strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(name), "docs/"), ".md") + ".md")
	return string(content), err == nil
}

// Sections splits a page at its headings.
func Sections(page string) (all []Section) {
	text, _ := Page(page)
	fenced := false
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "```") {
			fenced = !fenced
		}
		if !fenced && strings.HasPrefix(line, "#") || len(all) == 0 {
			all = append(all, Section{Page: page, Heading: strings.Trim(line, "# \n")})
		} else {
			all[len(all)-1].Text += line
		}
	}
	return all
}

// Search returns the sections that hold every word, in any letter case, the best first.
func Search(words string, most int) []Section {
	found := []Section{}
	for _, page := range Pages() {
		for _, s := range Sections(page) {
			title, text := strings.ToLower(s.Page+" "+s.Heading), strings.ToLower(s.Text)
			for word := range strings.FieldsSeq(strings.ToLower(words)) {
				worth := 10*strings.Count(title, word) + min(9, strings.Count(text, word))
				if s.score += worth; worth == 0 {
					s.score = 0
					break
				}
			}
			if s.score > 0 {
				found = append(found, s)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b Section) int { return cmp.Compare(b.score, a.score) })
	return found[:min(most, len(found))]
}

// Table lists sections, with the command that shows each.
func Table(title string, sections []Section) block.Block {
	var rows [][]string
	for _, s := range sections {
		rows = append(rows, []string{s.Heading, "tandem manual " + s.Page})
	}
	return block.OfTable(title, []string{"about", "in"}, rows)
}
