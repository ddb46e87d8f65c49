package userfile

import (
	"fmt"
	"slices"
	"strings"
)

// Slip names, in a text that could not be parsed, what pasting and typing often leave and
// parsers describe badly. It returns nil if it sees nothing of the sort.
func Slip(text string) error {
	indented := !strings.HasPrefix(strings.TrimSpace(text), "{") && !strings.Contains(text, "=") // neither JSON nor TOML
	for i, line := range strings.Split(text, "\n") {
		slip := LineSlip(line)
		if slip == "" && indented && strings.HasPrefix(line, "\t") && !strings.HasPrefix(strings.TrimSpace(line), "#") {
			slip = "is indented with a tab, which YAML forbids; use spaces"
		}
		if slip != "" {
			return fmt.Errorf("line %d %s", i+1, slip)
		}
	}
	return nil
}

// LineSlip is Slip for one line, as a clause with no subject, or "".
func LineSlip(line string) string {
	switch bare := strings.TrimSpace(line); {
	case strings.HasPrefix(bare, "```"):
		return "is a Markdown fence; remove it"
	case strings.HasPrefix(bare, "//"):
		return "is a // comment; remove it, or start it with #"
	case strings.HasPrefix(bare, "#"):
	case strings.Contains(line, ":\u00a0") || strings.Contains(line, "\u00a0=") || strings.Contains(line, "=\u00a0") || strings.HasPrefix(line, "\u00a0"):
		return "has a no-break space; type a plain one"
	case strings.Contains(strings.TrimRight(line, "\r"), "\r"):
		return "ends in a bare carriage return; save the file with ordinary line ends"
	}
	return ""
}

// TOMLAdvice says what to mend in a line that a TOML parser has refused, as a clause to follow its message. It may be "".
func TOMLAdvice(line string) string {
	_, value, _ := strings.Cut(line, "=")
	value, _, _ = strings.Cut(value, "#")
	switch value = strings.TrimSpace(value); {
	case strings.Contains(value, `\`):
		return `; text with a backslash goes in single quotes, as in 'C:\data'`
	case slices.Contains([]string{"true", "false", "yes", "no"}, strings.ToLower(value)):
		return "; write true or false, in lower case"
	case strings.Contains(line, "="):
		return "; a number has a decimal point and no units, and text goes in straight quotes"
	}
	return ""
}
