package fault

import (
	"fmt"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
)

// Panic is the Type of a Go program's exception.
const Panic = "panic"

// Panicked is the fault of a panic in Tandem itself.
var Panicked = Define("panicked", Failed, "This is a fault in Tandem. Report it, with what `tandem errors show PATTERN` prints.")

// Recovered describes a panic. Call it from the deferred function that has recovered cause.
func Recovered(cause any) Exception {
	raised := Exception{Type: Panic, Message: fmt.Sprint(cause)}
	stack := string(debug.Stack())
	if _, below, found := strings.Cut(stack, "\npanic("); found { // above that is only the recovery
		stack = "panic(" + below
	}
	raised.locate(stack)
	return raised.Safe()
}

var goForms = sync.OnceValue(func() (f struct{ crash, frame, arguments *regexp.Regexp }) {
	f.crash = regexp.MustCompile(`(?m)^panic: (.*)\n(?:.*\n)*?goroutine \d+ .*:\n((?:\S.*\n\t.*\n?)+)`)
	f.frame = regexp.MustCompile(`(?m)^(\S+)\(.*\)\n\t(.+):(\d+)`)
	f.arguments = regexp.MustCompile(`(?m)\([^()\n]*\)$| \+0x[0-9a-f]+.*$`)
	return f
})

// ReadPanics finds the panics that Go programs have printed as they ended.
func ReadPanics(printed string) (all []Exception) {
	for _, crash := range goForms().crash.FindAllStringSubmatch(strings.ReplaceAll(printed, "panic: ", "\npanic: "), -1) {
		raised := Exception{Type: Panic, Message: crash[1]}
		raised.locate(crash[2])
		all = append(all, raised.Safe())
	}
	return all
}

// locate takes the traceback and the place from one goroutine's stack. The arguments are left out: they are raw memory.
func (e *Exception) locate(stack string) {
	e.Traceback = goForms().arguments.ReplaceAllString(stack, "")
	for _, frame := range goForms().frame.FindAllStringSubmatch(stack, -1) {
		function, file := frame[1], frame[2]
		line, _ := strconv.Atoi(frame[3])                          // one that is too large is no place
		if own, is := strings.CutPrefix(function, "tandem/"); is { // by its path in the repository, wherever it was built
			folder, _, _ := strings.Cut(own, ".")
			e.File, e.Line, e.Function = folder+file[max(0, strings.LastIndex(file, "/")):], line, function
			return
		}
		if e.File == "" && function != "panic" && !strings.HasPrefix(function, "runtime.") && !isLibrary(function, file) {
			e.File, e.Line, e.Function = file, line, function
		}
	}
}

// isLibrary reports whether a frame is in a downloaded module or in the standard library, whose files lie at src/PACKAGE.
func isLibrary(function, file string) bool {
	pkg, _, _ := strings.Cut(function, ".")
	return strings.Contains(file, "/pkg/mod/") || pkg != "main" && strings.Contains(file, "/src/"+pkg+"/")
}
