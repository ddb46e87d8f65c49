package doocs

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"tandem/internal/machine/channel"
)

//go:embed bridge.py
var script string

// bootstrap takes the script from the first line of input. It first drops the working
// folder from the module path: a file that a model wrote there must never be imported.
const bootstrap = "import sys; sys.path[:] = filter(None, sys.path); import json; exec(json.loads(sys.stdin.readline()))"

// timing holds the bridges' time-outs.
type timing struct {
	start   time.Duration // to import the module
	read    time.Duration // a call that takes longer ends its bridge
	put     time.Duration
	begin   time.Duration // a put that has not begun by then never does
	respite time.Duration // between two starts
}

var usualTiming = timing{start: time.Minute, read: 15 * time.Second, put: 2 * time.Minute, begin: time.Second, respite: 2 * time.Second}

// A bridge is one run of bridge.py.
type bridge struct {
	life    context.Context // its cause is why the bridge ended
	end     context.CancelCauseFunc
	ready   chan struct{}
	gone    chan struct{} // closed once the process is dead, and so can do nothing more
	begun   time.Time
	program channel.Program // set before ready

	writing sync.Mutex
	mu      sync.Mutex
	next    int
	waiting map[int]func(answer)
}

// A keeper has one bridge, and replaces it when it is wanted after its end.
type keeper struct {
	life   context.Context
	setup  channel.Setup
	timing timing

	mu      sync.Mutex
	current *bridge
}

func (b *bridge) isReady() bool {
	select {
	case <-b.ready:
		return true
	default:
		return false
	}
}

// peek returns the latest bridge, if any.
func (k *keeper) peek() *bridge {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.current
}

// get never waits. The respite keeps a module that crashes from filling the audit log.
func (k *keeper) get() *bridge {
	k.mu.Lock()
	defer k.mu.Unlock()
	var pause time.Duration
	if b := k.current; b != nil {
		pause = max(0, k.timing.respite-time.Since(b.begun))
		if b.life.Err() == nil || k.life.Err() != nil || !b.isReady() && pause > 0 {
			return b
		}
	}
	b := &bridge{ready: make(chan struct{}), gone: make(chan struct{}), begun: time.Now().Add(pause), waiting: map[int]func(answer){}}
	b.life, b.end = context.WithCancelCause(k.life)
	k.current = b
	go func() {
		defer close(b.gone)
		select {
		case <-time.After(pause):
			b.end(b.run(k.setup, k.timing.start))
		case <-b.life.Done():
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, deliver := range b.waiting {
			deliver(answer{lost: context.Cause(b.life)})
		}
		b.waiting = nil
	}()
	return b
}

// await returns once the bridge takes requests.
func (b *bridge) await(ctx context.Context) error {
	select {
	case <-b.ready:
		return nil
	case <-b.life.Done():
		return context.Cause(b.life)
	case <-ctx.Done():
		return errors.New("the bridge is still starting")
	}
}

// limit ends the bridge after a time, unless the result is called first.
func (b *bridge) limit(after time.Duration, what string) (stop func() bool) {
	return time.AfterFunc(after, func() { b.end(fmt.Errorf("the bridge was ended because %s took more than %s", what, after)) }).Stop
}

// run returns once the process is dead, and says why.
func (b *bridge) run(setup channel.Setup, patience time.Duration) (err error) {
	started := b.limit(patience, "starting")
	defer started()
	if b.program, err = setup.Start(b.life, []string{setup.Python, "-c", bootstrap}); err != nil {
		return err
	}
	defer b.program.Close()
	context.AfterFunc(b.life, func() { _ = b.program.Close() }) // a stray child may hold the pipes open
	_ = json.NewEncoder(b.program).Encode(script)               // if it has ended already, Wait says why
	lines := bufio.NewScanner(b.program)
	lines.Buffer(nil, 256<<20)
	for lines.Scan() {
		if !b.isReady() {
			// Before this line, Python's own start-up files may print anything.
			if lines.Text() == "tandem bridge ready" {
				started()
				close(b.ready)
			}
			continue
		}
		var a answer
		if err := json.Unmarshal(lines.Bytes(), &a); err != nil {
			return fmt.Errorf("the bridge's answer makes no sense: %w", err)
		}
		if deliver := b.take(a.Number); deliver != nil {
			deliver(a)
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	if err := b.program.Wait(); err != nil {
		return errors.New(oneLine(err.Error()))
	}
	return errors.New("the bridge ended")
}

func (b *bridge) take(number int) func(answer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	deliver := b.waiting[number]
	delete(b.waiting, number)
	return deliver
}

// A request reads its names, or writes Value to its one name.
type request struct {
	First int      `json:"first"`
	Names []string `json:"names"`
	By    float64  `json:"by"` // on the wall clock, which goes on while a computer sleeps
	Value any      `json:"value,omitempty"`
}

func epoch(t time.Time) float64 { return float64(t.UnixMicro()) / 1e6 }

// send hands a request to a ready bridge. With an error, the bridge will never act on it.
// Otherwise deliver, which must not block, is called once for each name; after patience,
// the bridge is ended to make sure of it.
func (b *bridge) send(r request, patience time.Duration, deliver func(index int, a answer)) error {
	b.mu.Lock()
	if b.life.Err() != nil {
		b.mu.Unlock()
		return context.Cause(b.life)
	}
	r.First, b.next = b.next, b.next+len(r.Names)
	answered, left := b.limit(patience, "a call"), len(r.Names)
	for i := range r.Names {
		b.waiting[r.First+i] = func(a answer) { // one goroutine makes all these calls
			if left--; left == 0 {
				answered()
			}
			deliver(i, a)
		}
	}
	b.mu.Unlock()

	b.writing.Lock()
	defer b.writing.Unlock()
	err := json.NewEncoder(b.program).Encode(r)
	if err != nil {
		b.end(err) // so that nothing ever completes the line
	}
	return err
}

// oneLine makes what the module said fit to show, and keeps its end.
func oneLine(text string) string {
	const most = 400
	runes := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || r >= 0x7f && r <= 0x9f }), " "))
	if len(runes) > most {
		return "… " + string(runes[len(runes)-most:])
	}
	return string(runes)
}
