package userfile

import (
	"fmt"
	"strings"
)

// Slip names, in a text that could not be parsed, what pasting and typing often leave and
// parsers describe badly. It returns nil if it sees nothing of the sort.
func Slip(text string) error {
	indented := !strings.HasPrefix(strings.TrimSpace(text), "{") && !strings.Contains(text, "=") // neither JSON nor TOML
	for i, line := range strings.Split(text, "\n") {
		var slip string
		switch bare := strings.TrimSpace(line); {
		case strings.HasPrefix(bare, "```"):
			slip = "is a Markdown fence; remove it"
		case strings.HasPrefix(bare, "//"):
			slip = "is a // comment; remove it, or start it with #"
		case strings.HasPrefix(bare, "#"):
		case strings.Contains(line, ":\u00a0") || strings.Contains(line, "\u00a0=") || strings.Contains(line, "=\u00a0") || strings.HasPrefix(line, "\u00a0"):
			slip = "has a no-break space; type a plain one"
		case strings.Contains(strings.TrimRight(line, "\r"), "\r"):
			slip = "ends in a bare carriage return; save the file with ordinary line ends"
		case strings.HasPrefix(line, "\t") && indented:
			slip = "is indented with a tab, which YAML forbids; use spaces"
		}
		if slip != "" {
			return fmt.Errorf("line %d %s", i+1, slip)
		}
	}
	return nil
}
