package channel

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// A Pattern matches whole names. * is any run of characters, "/" and ":" included;
// ? is one character; [a-z] is one of a set, and [!a-z] one outside it. Nothing
// escapes: [*] and [[] match a star and a bracket. Letter case counts.
//
// Only the latest * is ever retried, so matching is linear in the name's length.
type Pattern struct {
	text   string
	prefix string // the plain text before the first wildcard
	parts  []part // the rest
}

type partKind uint8

const (
	plainPart partKind = iota
	starPart
	onePart // ? or [..]
)

type part struct {
	kind    partKind
	text    string    // as written
	ranges  [][2]rune // of a onePart; ? is the complement of no ranges
	negated bool
}

const wildcards = "*?["

// IsPattern reports whether s holds a wildcard.
func IsPattern(s string) bool { return strings.ContainsAny(s, wildcards) }

var wildcardEscaper = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]")

// Literal is the pattern that matches only text.
func Literal(text string) string { return wildcardEscaper.Replace(text) }

// CompilePattern reads a pattern. One with no wildcard matches only itself.
func CompilePattern(s string) (Pattern, error) {
	p := Pattern{text: s}
	for rest := s; rest != ""; {
		next, why := firstPart(rest)
		if why != "" {
			return Pattern{}, BadName.New("the pattern %q %s", s, why)
		}
		if next.kind == plainPart && len(rest) == len(s) {
			p.prefix = next.text
		} else {
			p.parts = append(p.parts, next)
		}
		rest = rest[len(next.text):]
	}
	return p, nil
}

func firstPart(s string) (first part, why string) {
	switch at := strings.IndexAny(s, wildcards); {
	case at < 0:
		return part{text: s}, ""
	case at > 0:
		return part{text: s[:at]}, ""
	case s[0] == '*':
		return part{kind: starPart, text: "*"}, ""
	case s[0] == '?':
		return part{kind: onePart, text: "?", negated: true}, ""
	}
	end := strings.IndexByte(s, ']')
	if end < 0 {
		return part{}, "has a [ with no ]"
	}
	first = part{kind: onePart, text: s[:end+1]}
	set := []rune(s[1:end])
	if len(set) > 0 && (set[0] == '!' || set[0] == '^') {
		first.negated, set = true, set[1:]
	}
	if len(set) == 0 {
		return part{}, "has an empty [ ]"
	}
	for len(set) > 0 {
		low, high, used := set[0], set[0], 1
		if len(set) >= 3 && set[1] == '-' {
			high, used = set[2], 3
		}
		if low > high {
			return part{}, "has the backward range " + string(set[:3]) + ", and [ ] stands for one character"
		}
		first.ranges, set = append(first.ranges, [2]rune{low, high}), set[used:]
	}
	return first, ""
}

// take returns how many bytes at the start of s the part matches, or -1. A star starts with none.
func (t *part) take(s string) int {
	switch {
	case t.kind == starPart:
		return 0
	case t.kind == plainPart && strings.HasPrefix(s, t.text):
		return len(t.text)
	case t.kind == onePart && s != "":
		c, size := utf8.DecodeRuneInString(s)
		if slices.ContainsFunc(t.ranges, func(r [2]rune) bool { return c >= r[0] && c <= r[1] }) != t.negated {
			return size
		}
	}
	return -1
}

// match records in starts, unless it is nil, where in name each part begins.
func (p Pattern) match(name string, starts []int) bool {
	if !strings.HasPrefix(name, p.prefix) {
		return false
	}
	star, starEnd := -1, 0
	for i, at := 0, len(p.prefix); i < len(p.parts) || at < len(name); {
		if i < len(p.parts) {
			if n := p.parts[i].take(name[at:]); n >= 0 {
				if starts != nil {
					starts[i] = at
				}
				if p.parts[i].kind == starPart {
					star, starEnd = i, at
				}
				i, at = i+1, at+n
				continue
			}
		}
		if star < 0 || starEnd == len(name) {
			return false
		}
		_, size := utf8.DecodeRuneInString(name[starEnd:])
		starEnd += size
		i, at = star+1, starEnd
	}
	return true
}

func (p Pattern) String() string { return p.text }

// Match reports whether the pattern matches all of name.
func (p Pattern) Match(name string) bool { return p.match(name, nil) }

// Captures returns what each * matched, in order; earlier stars take as little as they can.
// What ? and [..] matched is not among them: Fill carries that over too.
func (p Pattern) Captures(name string) ([]string, bool) {
	taken, ok := p.taken(name)
	return taken[starPart], ok
}

func (p Pattern) taken(name string) (byKind [3][]string, ok bool) {
	starts := make([]int, len(p.parts)+1)
	if !p.match(name, starts) {
		return byKind, false
	}
	starts[len(p.parts)] = len(name)
	for i, t := range p.parts {
		byKind[t.kind] = append(byKind[t.kind], name[starts[i]:starts[i+1]])
	}
	return byKind, true
}

func (p Pattern) count(kind partKind) (n int) {
	for _, t := range p.parts {
		if t.kind == kind {
			n++
		}
	}
	return n
}

// CanFill reports whether p has a wildcard for each of template's.
func (p Pattern) CanFill(template Pattern) bool {
	return template.count(starPart) <= p.count(starPart) && template.count(onePart) <= p.count(onePart)
}

// Fill makes a name from template: each * takes, in order, what p's * matched in name,
// and each ? or [..] what p's ? or [..] did. It fails unless p matches and CanFill.
func (p Pattern) Fill(template Pattern, name string) (string, bool) {
	taken, ok := p.taken(name)
	if !ok || !p.CanFill(template) {
		return "", false
	}
	pieces := []string{template.prefix}
	for _, t := range template.parts {
		if t.kind != plainPart {
			t.text, taken[t.kind] = taken[t.kind][0], taken[t.kind][1:]
		}
		pieces = append(pieces, t.text)
	}
	return strings.Join(pieces, ""), true
}

// NeedOne refuses a pattern where one channel is needed, which a server would only leave unanswered.
// Brackets may be part of a name, and anything may stand within a filter's braces.
func NeedOne(name string) error {
	if record, _, _ := strings.Cut(name, ".{"); strings.ContainsAny(record, "*?") {
		return BadName.New("%.200s is a pattern, where one channel is needed", name)
	}
	return nil
}
