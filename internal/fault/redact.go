package fault

import (
	"regexp"
	"sync"
)

// The groups of each are what stands around the secret.
var secrets = sync.OnceValue(func() []*regexp.Regexp {
	return []*regexp.Regexp{
		regexp.MustCompile(`(://[^/\s:@"']*:)[^/\s"']+(@)`),
		regexp.MustCompile(`(?i)(\b(?:bearer|basic) )[\w.~+/=-]{12,}`),
		regexp.MustCompile(`(?i)((?:password|passwd|secret|token|api[_-]?key|signature)["']?\s*=\s*["']?|(?:password|passwd|secret|token|api[_-]?key)"\s*:\s*")[^\s&"']+`),
		regexp.MustCompile(`(\b)(?:sk-|ghp_|gho_|github_pat_|glpat-|xox[abp]-|tdm_|AKIA|AIza)[\w-]{12,}`),
	}
})

// Redact hides what has the form of a password, a key or a token.
func Redact(text string) string {
	for _, secret := range secrets() {
		text = secret.ReplaceAllString(text, "${1}[hidden]${2}")
	}
	return text
}
