package epicsdb

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A Request is one channel of a request file.
type Request struct {
	Channel  string
	ReadOnly bool // BURT's RO or RON: it is saved, and not restored
}

var (
	autosaveInclude = regexp.MustCompile(`^file(?:\s+"?|")\s*([^\s"#]+)(.*)`)
	hasFileLine     = regexp.MustCompile(`(?m)^[ \t]*file[ \t"]`)
	hasMacroLine    = regexp.MustCompile(`(?m)^[^#%\n]*\$[({]`)
	spacedEquals    = regexp.MustCompile(`\s+=\s*`)
	requestComment  = regexp.MustCompile(`%|(?:^|\s)(?:#|//)`)
)

// ReadRequests lists the channels of an autosave or a BURT request file, in order. Its arguments are those of Read.
func ReadRequests(path, definitions string, read func(path string) (string, error)) ([]Request, error) {
	l, f, err := newLoader(path, definitions, read)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(f.rest, "SDDS") && strings.Contains(f.rest, "&column") {
		return nil, Bad.New("%s is an SDDS file, and not a plain request file", path).WithHint("List its column ControlName, one name to a line.")
	}
	r := &requestReader{loader: l}
	isAutosave := hasFileLine.MatchString(f.rest) || hasMacroLine.MatchString(f.rest) && !hasHashInclude.MatchString(f.rest)
	if !isAutosave {
		r.cpp = newPreprocessor(l.given)
	}
	if err := r.readFile(f, l.given); err != nil {
		return nil, err
	}
	return r.requests, nil
}

type requestReader struct {
	*loader
	cpp      *preprocessor // nil for autosave, to which every line that begins with # is a comment
	files    []*file
	requests []Request
}

func (r *requestReader) readFile(f *file, macros *scope) (err error) {
	r.files = append(r.files, f)
	var state conditions
	if r.cpp != nil {
		f.rest = withoutBlockComments(f.rest)
		state.used = hasEndif.MatchString(f.rest)
	}
	for err == nil && f.rest != "" {
		line := strings.TrimSpace(f.nextLine())
		switch {
		case r.cpp != nil && strings.HasPrefix(line, "#"):
			var included string
			if included, err = r.cpp.directive(line, &state); included != "" {
				err = r.include(included, macros)
			}
		case line != "" && line[0] != '#' && line[0] != '%' && state.active():
			err = r.readLine(line, macros)
		}
	}
	if err == nil && len(state.open) > 0 {
		err = errors.New("an #endif is missing")
	}
	err = r.placed(err, r.files)
	r.files = r.files[:len(r.files)-1]
	return err
}

func (r *requestReader) include(name string, macros *scope) error {
	f, err := r.open(name, r.files[len(r.files)-1], len(r.files))
	if err != nil {
		return err
	}
	return r.readFile(f, macros)
}

func (r *requestReader) readLine(line string, macros *scope) error {
	line, err := macros.expand(line)
	if err != nil {
		return err
	}
	line = strings.TrimSpace(line)
	if parts := autosaveInclude.FindStringSubmatch(line); parts != nil {
		return r.include(parts[1], passedMacros(parts[2]))
	}
	if at := requestComment.FindStringIndex(line); at != nil {
		line = line[:at[0]]
	}
	if r.cpp != nil {
		if line, err = r.cpp.expand(line); err != nil {
			return err
		}
	}
	if err := r.charge(len(line)); err != nil {
		return err
	}
	return r.add(strings.Fields(line))
}

// passedMacros reads the rest of autosave's file line. The included file sees these macros, and no others.
func passedMacros(text string) *scope {
	macros := (*scope)(nil).inner()
	text = spacedEquals.ReplaceAllString(strings.ReplaceAll(text, `"`, ""), "=")
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if name, value, defines := strings.Cut(word, "="); defines {
			macros.values[name] = value
		}
	}
	return macros
}

// add takes the words of a line: [RO|RON|WO] NAME [COUNT]. To autosave, whatever follows the name is a comment.
func (r *requestReader) add(words []string) error {
	isAlphanumeric := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	if !strings.ContainsFunc(strings.Join(words, ""), isAlphanumeric) { // an empty line, or a rule
		return nil
	}
	var request Request
	if len(words) > 1 && slices.Contains([]string{"RO", "RON", "WO"}, strings.ToUpper(words[0])) {
		request.ReadOnly, words = !strings.EqualFold(words[0], "WO"), words[1:]
	}
	request.Channel = words[0]
	if err := checkChannel(request.Channel); err != nil {
		return err
	}
	if r.cpp != nil && len(words) > 1 {
		if _, err := strconv.ParseUint(words[1], 10, 31); err != nil || len(words) > 2 {
			return fmt.Errorf("%.80q is not one channel and a count of elements; a comment begins with %% or #", shown(strings.Join(words, " ")))
		}
	}
	if len(r.requests) == mostNames {
		return tooManyNames()
	}
	r.requests = append(r.requests, request)
	return nil
}

// checkChannel allows a record's name with a scheme before it, and a field after it.
func checkChannel(name string) error {
	if err := resolved(name); err != nil {
		return err
	}
	record, field, _ := strings.Cut(name, ".")
	if err := checkName(record); err != nil {
		return err
	}
	isSection := strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]") // as in the sscan module's saveData.req
	if isSection || len(name) > longestName || hasReference(field) || isGarbled(field) || strings.ContainsFunc(field, unicode.IsControl) ||
		strings.ContainsAny(record, `,\`) || !strings.ContainsFunc(record, unicode.IsLetter) {
		return fmt.Errorf("%.60q is not a channel's name", name)
	}
	return nil
}
