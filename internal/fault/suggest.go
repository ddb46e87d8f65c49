package fault

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// DidYouMean returns ` (did you mean "x"?)` for the choice nearest to a
// mistyped word, or "" when none is near. Append it to a message.
func DidYouMean(word string, choices []string) string {
	lower := strings.ToLower(word)
	best, least := "", max(2, utf8.RuneCountInString(word)/3)+1
	for _, choice := range choices {
		other := strings.ToLower(choice)
		distance := levenshtein.ComputeDistance(lower, other)
		if min(len(lower), len(other)) >= 3 && (strings.HasPrefix(lower, other) || strings.HasPrefix(other, lower)) {
			distance = min(distance, 2)
		}
		if distance < least {
			best, least = choice, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", best)
}
