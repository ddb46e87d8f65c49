package run

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"tandem/internal/fault"
)

// CheckProject refuses a name that looks like another project's but would not share its budget, or that no label can hold.
func CheckProject(name string) error {
	unseen := func(r rune) bool { return !unicode.IsPrint(r) }
	if !utf8.ValidString(name) || utf8.RuneCountInString(name) > 100 || strings.ContainsFunc(name, unseen) || name != strings.Join(strings.Fields(name), " ") {
		return fault.Usage.New("%.120q cannot be a project's name: use up to 100 visible characters, with single spaces between words", name)
	}
	return nil
}
