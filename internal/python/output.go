package python

import (
	"cmp"
	"fmt"
	"os"
	"sync"
	"time"
	"unicode/utf8"

	"tandem/internal/run"
	"tandem/internal/sandbox"
)

// EventOutput carries what confined code has just printed. The data is a Printed.
const EventOutput = "execute.output"

// Printed is a piece of output.
type Printed struct {
	Text string `json:"text"`
}

const (
	outputFile   = "output.txt"
	mostStreamed = 256 << 10
	keptAtEnds   = 4 << 10 // of the start, and of the end
)

// output streams the start of what code prints as events, and keeps all of it in a file. Its memory is bounded.
type output struct {
	active *run.Active
	quiet  bool // a command's own streams get it, so only its ends are kept, and only if the code fails
	done   chan struct{}
	ticker sync.WaitGroup

	mu      sync.Mutex
	ends    sandbox.Ends
	pending []byte
	file    *os.File // once there is more than the ends can hold
	path    string
	err     error
}

func newOutput(a *run.Active, quiet bool) *output {
	o := &output{active: a, quiet: quiet, done: make(chan struct{}), ends: sandbox.Ends{Head: keptAtEnds, Tail: keptAtEnds}}
	o.ticker.Go(func() {
		for tick := time.Tick(50 * time.Millisecond); ; {
			select {
			case <-tick:
				o.stream(false)
			case <-o.done:
				o.stream(true)
				return
			}
		}
	})
	return o
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.quiet {
		return o.ends.Write(p)
	}
	o.pending = append(o.pending, p[:min(len(p), max(0, mostStreamed-o.ends.Total))]...)
	if o.ends.Total+len(p) > 2*keptAtEnds && o.file == nil && o.err == nil {
		if o.file, o.path, o.err = o.active.Create(outputFile); o.err == nil {
			_, o.err = o.file.Write(o.ends.Bytes())
		}
	}
	if o.file != nil && o.err == nil {
		_, o.err = o.file.Write(p)
	}
	return o.ends.Write(p)
}

// stream sends what is pending, short of a character that has not arrived whole.
func (o *output) stream(last bool) {
	o.mu.Lock()
	end := len(o.pending)
	for back := 1; !last && back < utf8.UTFMax && back <= len(o.pending); back++ {
		if rest := o.pending[len(o.pending)-back:]; utf8.RuneStart(rest[0]) && !utf8.FullRune(rest) {
			end = len(o.pending) - back
		}
	}
	text := string(o.pending[:end])
	o.pending = o.pending[end:]
	o.mu.Unlock()
	if text != "" {
		_ = o.active.Emit(EventOutput, Printed{text}) // a failed store shows when the run ends
	}
}

// close returns the output as a model gets it: whole if it is short, and else its two ends.
// What failed code has printed is always in a file.
func (o *output) close(failed bool) (string, error) {
	close(o.done)
	o.ticker.Wait()
	if o.quiet && !failed {
		return "", nil
	}
	gap := fmt.Sprintf("\n[%d bytes are left out]\n", o.ends.Lost())
	if o.file != nil {
		gap = fmt.Sprintf("\n[%d bytes are left out; %s has all of it]\n", o.ends.Lost(), o.path)
		o.err = cmp.Or(o.err, o.file.Close())
	}
	text := o.ends.Joined(gap)
	if failed && o.file == nil && o.err == nil && text != "" {
		o.err = o.active.Keep(outputFile, text)
	}
	if o.err != nil {
		return text, run.ArtifactFailed.New("its output could not be saved: %s", o.err)
	}
	return text, nil
}
