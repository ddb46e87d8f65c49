package python

import (
	"encoding/json"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"tandem/internal/fault"
	"tandem/internal/incident"
)

// name has exceptions call a file of the sandbox, or with a final slash a folder, by what its author knows it as.
func (b *bench) name(inSandbox, known string) {
	if b.names == nil {
		b.names = map[string]string{}
	}
	b.names[inSandbox] = known
}

// knownAs is a file's path in the workspace, if a folder there has it with this very text, and else its name.
func (r *Runner) knownAs(folder, name, source string) string {
	within := path.Join(folder, name)
	if _, err := os.Stat(r.config.Path(within)); err != nil {
		return name
	}
	if request, err := r.FromFile(r.config.Path(within), nil); err != nil || request.Source != source {
		return name
	}
	return within
}

// raised gives the exception that ended the code: the one that the guard has noted, or else the last that was printed.
// The code could have written either, so it is only ever shown as text.
func (b *bench) raised(printed string) (e fault.Exception, found bool) {
	note, err := b.read(b.planFile+".raised", 1)
	if found = err == nil && json.Unmarshal([]byte(note), &e) == nil && e.Type != ""; !found {
		e, found = readTraceback(printed)
	}
	if panics := fault.ReadPanics(printed); !found && len(panics) > 0 {
		e, found = panics[len(panics)-1], true
	}
	b.name(b.Work+"/", "")
	var pairs []string
	for _, inSandbox := range slices.Backward(slices.Sorted(maps.Keys(b.names))) { // a file comes before its folder
		pairs = append(pairs, inSandbox, b.names[inSandbox])
	}
	rename := strings.NewReplacer(pairs...)
	e.File, e.Message, e.Traceback = rename.Replace(e.File), rename.Replace(e.Message), rename.Replace(e.Traceback)
	return e.Safe(), found
}

// explained adds an exception to a fault, with the advice that fits it.
func explained(failure *fault.Error, e fault.Exception) error {
	return failure.WithException(e).WithHint("%s", incident.Advise(e))
}

// exited is the fault of a script or a command that has ended badly.
func (b *bench) exited(name string, status int, printed string) error {
	e, found := b.raised(printed)
	switch {
	case !found:
		return Exited.New("%s ended with status %d", name, status)
	case e.Type == "SystemExit" || e.File == "":
		return explained(Exited.New("%s ended with status %d: %s", name, status, e), e)
	}
	return explained(Exited.New("%s", e), e)
}

var tracebackForms = sync.OnceValue(func() (f struct{ whole, frame, library *regexp.Regexp }) {
	f.whole = regexp.MustCompile(`(?m)^(?:Traceback \(most recent call last\):\n)?(  File ".*\n(?:  .*\n)*)([\pL_][\pL\pN_.<>]*)(?:: (.*))?$`)
	f.frame = regexp.MustCompile(`(?m)^  File "(.*)", line (\d+)(?:, in (.*))?\n(?:    (.*)\n)?`)
	f.library = regexp.MustCompile(`/lib(?:64)?/python[\d.]*/|^<frozen `)
	return f
})

// readTraceback reads the last traceback that a Python has printed.
func readTraceback(printed string) (e fault.Exception, found bool) {
	forms := tracebackForms()
	all := forms.whole.FindAllStringSubmatch(printed, -1)
	if all == nil {
		return e, false
	}
	last := all[len(all)-1]
	e = fault.Exception{Type: last[2], Message: last[3], Traceback: last[0]}
	for _, frame := range forms.frame.FindAllStringSubmatch(last[1], -1) {
		if !forms.library.MatchString(frame[1]) {
			e.File, e.Function, e.Statement = frame[1], frame[3], strings.TrimSpace(frame[4])
			e.Line, _ = strconv.Atoi(frame[2]) // one that is too large is no place
		}
	}
	return e, true
}
