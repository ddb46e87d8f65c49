package run

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"tandem/internal/fault"
	"tandem/internal/store"
)

// CheckProject refuses a name that looks like another project's but would not share its budget, or that no label can hold.
func CheckProject(name string) error {
	unseen := func(r rune) bool { return !unicode.IsPrint(r) }
	if !utf8.ValidString(name) || utf8.RuneCountInString(name) > 100 || strings.ContainsFunc(name, unseen) || name != strings.Join(strings.Fields(name), " ") {
		return fault.Usage.New("%.120q cannot be a project's name: use up to 100 visible characters, with single spaces between words", name)
	}
	return nil
}

// spellingsOf lists the name of a project or an operator as it is given, and in every other letter case that a run has it in.
func spellingsOf(from store.Reader, column, given string) ([]string, error) {
	all, err := store.Column[string](from, `SELECT DISTINCT `+column+` FROM runs`)
	return append(slices.DeleteFunc(all, func(name string) bool { return store.Fold(name) != store.Fold(given) }), given), err
}
