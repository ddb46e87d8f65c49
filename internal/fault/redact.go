package fault

import (
	"os"
	"regexp"
	"strings"
	"sync"
)

// The groups of each are what stands around the secret.
var secrets = sync.OnceValue(func() []*regexp.Regexp {
	const name = `(?:password|passwd|secret|token|(?:api|secret|access|private)[_-]?key)`
	return []*regexp.Regexp{
		regexp.MustCompile(`(://[^/\s:@"']*:)[^/\s"']+(@)`),
		regexp.MustCompile(`(-----BEGIN [A-Z ]*PRIVATE KEY-----)(?s:.*?)(-----END |$)`),
		regexp.MustCompile(`(?i)(` + name + `["']?\]?\s*[=:]\s*")[^"\n]+(")`),
		regexp.MustCompile(`(?i)(` + name + `["']?\]?\s*[=:]\s*')[^'\n]+(')`),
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

// shortestSecret keeps a value such as "true" from being hidden wherever it occurs.
const shortestSecret = 8

var secretName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)(?:key|token|secret|password|webhook)$`) })

// Hide is Redact, and also hides the secrets of no known form that this process's environment holds.
func Hide(text string) string {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); len(value) >= shortestSecret && secretName().MatchString(name) {
			text = strings.ReplaceAll(text, value, "[hidden]")
		}
	}
	return Redact(text)
}
