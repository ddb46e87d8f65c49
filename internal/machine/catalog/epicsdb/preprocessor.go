package epicsdb

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	hasHashInclude = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]`)
	hasEndif       = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*endif\b`)
	// After "# ", a name in lower case is taken for the prose of a comment.
	hashDefine    = regexp.MustCompile(`^#(?:(define|undef)\s+([A-Za-z_]\w*)|\s+(define|undef)\s+([A-Z_][A-Z0-9_]*)\b)(.*)`)
	hashCondition = regexp.MustCompile(`^#\s*(ifdef|ifndef|if|elif|else|endif)\b\s*(.*)`)
	blockComment  = regexp.MustCompile(`(?m)^[ \t]*(?:%|#[ \t#]).*|/\*(?s:.*?)\*/`)
	// A token that begins with a digit is a number to C, with any letters that follow.
	cToken = regexp.MustCompile(`[A-Za-z_]\w*|\.?[0-9](?:[eEpP][+-]|[\w.])*`)
)

// A preprocessor does for a request file what BURT has the C preprocessor do. It refuses macros with arguments, and expressions.
type preprocessor struct{ defined map[string]string }

func newPreprocessor(given *scope) *preprocessor {
	p := &preprocessor{map[string]string{}}
	for name, value := range given.values {
		p.defined[name] = strings.Trim(value, `"'`)
	}
	return p
}

// withoutBlockComments keeps the number of each line. A /* within a line of comment opens nothing.
func withoutBlockComments(text string) string {
	last := strings.LastIndex(text, "*/") // beyond it, each /* would send the search to the end of the file
	if last < 0 {
		return text
	}
	text, tail := text[:last+2], text[last+2:]
	return blockComment.ReplaceAllStringFunc(text, func(found string) string {
		if !strings.HasPrefix(found, "/*") {
			return found
		}
		return " " + strings.Repeat("\n", strings.Count(found, "\n"))
	}) + tail
}

// conditions are the #if lines of one file that have not been closed.
type conditions struct {
	used bool // false for a file with no #endif, where "#if" can only begin a comment
	open []bool
}

func (c *conditions) active() bool { return !slices.Contains(c.open, false) }

// directive obeys a line that begins with #, and returns the file that it includes, if any.
func (p *preprocessor) directive(line string, state *conditions) (included string, err error) {
	if at := requestComment.FindStringIndex(line[1:]); at != nil {
		line = strings.TrimSpace(line[:at[0]+1])
	}
	if parts := hashCondition.FindStringSubmatch(line); parts != nil && state.used {
		return "", p.condition(parts[1], parts[2], state)
	}
	if !state.active() {
		return "", nil
	}
	if parts := hasHashInclude.FindStringSubmatch(line); parts != nil {
		return parts[1], nil
	}
	if words := strings.Fields(line); words[0] == "#include" && len(words) == 2 {
		return "", errors.New("#include needs a file's name in quotation marks")
	}
	parts := hashDefine.FindStringSubmatch(line)
	if parts == nil {
		return "", nil
	}
	switch verb, name, value := parts[1]+parts[3], parts[2]+parts[4], parts[5]; {
	case verb == "undef":
		delete(p.defined, name)
	case strings.HasPrefix(value, "(") || strings.HasSuffix(value, `\`):
		return "", fmt.Errorf("the macro %.60s has arguments or several lines; put the file through cpp -P first", name)
	default:
		p.defined[name] = strings.TrimSpace(value)
	}
	return "", nil
}

func (p *preprocessor) condition(verb, argument string, state *conditions) error {
	_, isDefined := p.defined[argument]
	last := len(state.open) - 1
	switch {
	case len(state.open) > deepest:
		return fmt.Errorf("conditions go deeper than %d", deepest)
	case verb == "ifdef" || verb == "ifndef":
		state.open = append(state.open, isDefined == (verb == "ifdef"))
	case verb == "if" && (argument == "0" || argument == "1"):
		state.open = append(state.open, argument == "1")
	case verb == "if" || verb == "elif":
		return fmt.Errorf("#%s has an expression; put the file through cpp -P first", verb)
	case last < 0:
		return fmt.Errorf("#%s has no #if", verb)
	case verb == "else":
		state.open[last] = !state.open[last]
	default:
		state.open = state.open[:last]
	}
	return nil
}

// expand replaces each whole word that is a macro.
func (p *preprocessor) expand(line string) (string, error) {
	if len(p.defined) == 0 {
		return line, nil
	}
	x := &expansion{}
	line = p.replace(line, x)
	if x.endless() {
		return "", errors.New("a macro expands without end")
	}
	return line, nil
}

func (p *preprocessor) replace(text string, x *expansion) string {
	return cToken.ReplaceAllStringFunc(text, func(word string) string {
		value, isDefined := p.defined[word]
		if !isDefined || slices.Contains(x.active, word) || x.endless() {
			return word
		}
		x.references, x.bytes, x.active = x.references+1, x.bytes+len(value), append(x.active, word)
		value = p.replace(value, x)
		x.active = x.active[:len(x.active)-1]
		return value
	})
}
