package phrases

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"tandem/internal/userfile"
)

const tellMeIf = `(?:(?:tell|warn|alert|notify) (?:me|us)|let (?:me|us) know) (?:if|when|whenever) `

// wantsWatch fits any request for a watch, whether or not it can be understood.
var wantsWatch = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(?:please |can you |could you )*(?:` + tellMeIf + `|watch )`)
})

var unfitForName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^a-z0-9.]+`) })

// watchPhrase adds a watch on a bound. It takes no units, since it could not convert them.
func watchPhrase(compile func(string) *regexp.Regexp) phrase {
	pattern := tellMeIf + `(\S+) (?:(?:drops|falls|dips|goes|gets|is|rises|climbs) (below|under|above|over)|exceeds) ` + number +
		`(?: for ([\d.]+ ?(?:ms|s|m|h)))?`
	return phrase{compile(pattern), "watch", func(_ string, g []string) object {
		side := "above"
		if strings.EqualFold(g[2], "below") || strings.EqualFold(g[2], "under") {
			side = "below"
		}
		arguments := object{"name": watchName(g[1], side, g[3]), "channel": g[1], side: userfile.Scalar(g[3])}
		if g[4] != "" {
			arguments["for"] = strings.ReplaceAll(g[4], " ", "")
		}
		return arguments
	}}
}

// watchName gives different requests different names, of at most 64 characters.
func watchName(channel, side, bound string) string {
	const longest = 56
	whole := strings.Join([]string{channel, side, bound}, " ")
	name := strings.Trim(unfitForName().ReplaceAllString(strings.ToLower(whole), "-"), "-.")
	return fmt.Sprintf("%.*s-%.2x", longest, name, sha256.Sum256([]byte(whole)))
}
