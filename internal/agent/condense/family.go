package condense

import "strings"

// FamilyOf is what the names of one family have in common.
func FamilyOf(name string) string { return places.ReplaceAllString(name, "*") }

// Pattern is the name of some members of one family, with a * for each place in which they differ.
func Pattern(names []string) string {
	common := places.FindAllString(names[0], -1)
	for _, name := range names[1:] {
		for i, place := range places.FindAllString(name, len(common)) {
			if place != common[i] && strings.HasSuffix(place, "-") {
				common[i] = "*-"
			} else if place != common[i] {
				common[i] = "*"
			}
		}
	}
	next := -1
	return places.ReplaceAllStringFunc(names[0], func(string) string {
		next++
		return common[next]
	})
}
