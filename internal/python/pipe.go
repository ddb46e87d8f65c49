package python

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"os"
	"time"

	"golang.org/x/time/rate"

	"tandem/internal/fault"
	"tandem/internal/machine/action"
	"tandem/internal/machine/catalog"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/history"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/writer"
	"tandem/internal/sandbox"
)

//go:embed machine.py
var machineModule string

// BadCall is the fault of code that has sent through its pipe something that tandem.machine would not.
var BadCall = fault.Define("execute.bad_call", fault.Failed, "Give tandem.machine only numbers, text and lists of either.")

const (
	longestCallMB = 16
	mostFound     = 10_000
	mostSamples   = 1000

	// Code that nobody has approved reads at most this many values a second. A read counts as at least leastCost values.
	valuesPerSecond = 2000
	leastCost       = 100
	sampleInterval  = 100 * time.Millisecond
)

// A Machine is what confined code can ask about.
type Machine struct {
	Expand   func(ctx context.Context, names []string) ([]string, error)
	Read     func(ctx context.Context, names []string) []channel.Reading
	Catalog  func(context.Context) (*catalog.Catalog, error)
	Position func(ctx context.Context, name string) (position float64, known bool)
	History  func(context.Context, history.Span) ([]history.Series, error)
}

// A message is one line from the code.
type message struct {
	action.Call
	Number    int      `json:"number"` // which its answer repeats
	Find      *string  `json:"find"`
	Positions []string `json:"positions"`
	History   []string `json:"history"`
	Since     string   `json:"since"`

	Returned json.RawMessage `json:"returned"`
}

// A pipe answers one program's calls, in turn. It deals with searches and history itself.
type pipe struct {
	machine Machine
	// drive takes the reads, moves and rows. Its error is raised in the code.
	drive func(context.Context, action.Call) (any, error)
	// pace is nil for code that a person has approved.
	pace *rate.Limiter

	returned json.RawMessage
}

func gentlePace() *rate.Limiter { return rate.NewLimiter(valuesPerSecond, valuesPerSecond) }

// run runs a confined program with the pipe as its descriptors 3 and 4.
func (p *pipe) run(ctx context.Context, confined sandbox.Confined) (sandbox.Exit, error) {
	calls, theirCalls, callsErr := os.Pipe()
	theirAnswers, answers, answersErr := os.Pipe()
	ends := []*os.File{calls, theirCalls, theirAnswers, answers}
	closeEnds := func() {
		for _, end := range ends {
			_ = end.Close() // it may be nil, or closed already
		}
	}
	defer closeEnds()
	if err := errors.Join(callsErr, answersErr); err != nil {
		return sandbox.Exit{}, sandbox.NotStarted.New("%w", err)
	}
	ctx, end := context.WithCancelCause(ctx)
	served := make(chan struct{})
	go func() {
		defer close(served)
		if err := p.serve(ctx, calls, answers); err != nil {
			end(err)
		}
	}()
	confined.Pipes = []*os.File{theirCalls, theirAnswers}
	exit, err := confined.Run(ctx)
	end(nil)
	closeEnds()
	<-served
	return exit, err
}

func (p *pipe) serve(ctx context.Context, calls, answers *os.File) error {
	lines, replies := bufio.NewScanner(calls), json.NewEncoder(answers)
	lines.Buffer(nil, longestCallMB<<20)
	for lines.Scan() {
		var m message
		if err := json.Unmarshal(lines.Bytes(), &m); err != nil {
			return BadCall.New("the code asked for something that cannot be understood: %w", err)
		}
		result, err := p.answer(ctx, m)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // the code is being killed, and must learn nothing that it could act on
		}
		reply := map[string]any{"number": m.Number, "result": result}
		if err != nil {
			reply = map[string]any{"number": m.Number, "error": err.Error()}
		}
		if err := replies.Encode(reply); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return BadCall.New("the code sent more than %d MB in one call", longestCallMB)
	}
	return nil
}

func (p *pipe) answer(ctx context.Context, m message) (any, error) {
	switch {
	case m.Returned != nil:
		p.returned = m.Returned
		return nil, nil //nolint:nilnil // it needs no answer
	case m.Find != nil:
		return p.find(ctx, *m.Find)
	case m.Positions != nil:
		return p.positions(ctx, m.Positions), nil
	case m.History != nil:
		return p.history(ctx, m.History, m.Since)
	case m.Read != nil:
		return p.read(ctx, m.Call)
	}
	return p.drive(ctx, m.Call)
}

// spend waits until reading some values would keep to the pace.
func (p *pipe) spend(ctx context.Context, values int) error {
	for values = max(values, leastCost); p.pace != nil && values > 0; values -= valuesPerSecond {
		if err := p.pace.WaitN(ctx, min(values, valuesPerSecond)); err != nil {
			return err
		}
	}
	return nil
}

// A valueRead is a reading as tandem.machine takes it.
type valueRead struct {
	Channel string        `json:"channel"`
	Kind    channel.Kind  `json:"kind"`
	Value   channel.Value `json:"value"`
	Units   string        `json:"units"`
	Invalid bool          `json:"invalid"`
}

func (p *pipe) read(ctx context.Context, call action.Call) (any, error) {
	names, err := p.machine.Expand(ctx, call.Read)
	if err != nil {
		return nil, err
	}
	if call.Read = channel.Distinct(names); call.Samples < 1 || call.Samples > mostSamples {
		return nil, fault.Usage.New("samples must be from 1 to %d", mostSamples)
	}
	if err := p.spend(ctx, len(call.Read)*call.Samples); err != nil {
		return nil, err
	}
	answer, err := p.drive(ctx, action.Call{Read: call.Read, Samples: call.Samples})
	readings, _ := answer.([]channel.Reading)
	values := make([]valueRead, len(readings))
	for i, r := range readings {
		values[i] = valueRead{r.Channel, r.Value.Kind, r.Value, r.Units, r.Severity == channel.Invalid}
	}
	return values, err
}

func (p *pipe) find(ctx context.Context, words string) (any, error) {
	channels, err := p.machine.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	hits, caveat := channels.Answer(catalog.Query{Text: words, Limit: mostFound + 1})
	if caveat != "" { // code would go on with them unwarned
		return nil, fault.Usage.New("%.100q finds nothing certain: %s", words, caveat)
	}
	best, _ := catalog.Split(hits)
	if len(best) > mostFound {
		return nil, fault.Usage.New("more than %d channels fit %.100q", mostFound, words)
	}
	catalog.InOrder(best)
	return append([]catalog.Hit{}, best...), nil
}

func (p *pipe) positions(ctx context.Context, names []string) map[string]float64 {
	positions := map[string]float64{}
	for _, name := range names {
		var known bool
		if positions[name], known = p.machine.Position(ctx, name); !known {
			return map[string]float64{}
		}
	}
	return positions
}

func (p *pipe) history(ctx context.Context, names []string, since string) (any, error) {
	now := time.Now()
	from, err := history.ParseTime(since, now)
	if err == nil {
		err = p.spend(ctx, valuesPerSecond/2)
	}
	if err != nil {
		return nil, err
	}
	all, err := p.machine.History(ctx, history.Span{Channels: names, From: from, To: now})
	samples := map[string][][2]any{}
	for _, series := range all {
		samples[series.Channel] = [][2]any{}
		for _, sample := range series.Samples {
			value := sample.Value
			if sample.Severity == channel.Invalid || value.Kind == channel.KindNumber && !value.IsNumber() {
				value = channel.Value{}
			}
			samples[series.Channel] = append(samples[series.Channel], [2]any{float64(sample.Time.UnixMicro()) / 1e6, value})
		}
	}
	return samples, err
}

// readingPipe is for code that can only read.
func (r *Runner) readingPipe() *pipe {
	meter := measure.NewMeter(unmoved(r.Machine.Read), nil, nil)
	return &pipe{machine: r.Machine, pace: gentlePace(), drive: func(ctx context.Context, call action.Call) (any, error) {
		if call.Read == nil {
			return nil, errors.New("only the run function of a procedure can set channels or record rows")
		}
		wait := func(d time.Duration) error { return channel.Sleep(ctx, d) }
		point, err := meter.Measure(ctx, measure.Request{Names: call.Read, Samples: call.Samples, Interval: sampleInterval, Wait: wait})
		for _, place := range point.Invalid {
			if err == nil {
				point.Readings[place].Severity = channel.Invalid
			}
		}
		return point.Readings, err
	}}
}

// unmoved is a source of measurements that follow no move.
type unmoved func(ctx context.Context, names []string) []channel.Reading

func (read unmoved) Read(ctx context.Context, names []string) ([]channel.Reading, error) {
	return read(ctx, names), context.Cause(ctx)
}

func (unmoved) Arrival() writer.Arrival { return writer.Arrival{} }

// runReading runs a bench. A script gets a pipe through which it can read the machine, and a command does not.
func (r *Runner) runReading(ctx context.Context, b *bench, isScript bool) (sandbox.Exit, error) {
	if !isScript {
		return b.Run(ctx)
	}
	return r.readingPipe().run(ctx, b.Confined)
}
