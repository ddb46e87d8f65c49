package chat

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"tandem/internal/agent"
	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/llm/phrases"
	"tandem/internal/ops"
	"tandem/internal/watch"
)

// A Chat is a conversation at a terminal.
type Chat struct {
	Console *Console
	Service ops.Service
	Thread  string   // to resume; "" starts a new one
	Model   string   // "" for the default
	Project string   // "" for the default
	History string   // the file that keeps what was typed; "" for none
	Welcome []string // lines to open with

	// As gives the service of another operator, or is nil where a token says who the operator is.
	As func(name string) ops.Service

	// These are nil where the workspace is not at hand. Aside is also nil unless a model is to make suggestions.
	Scripts  func() []string
	Remember func(ctx context.Context, source string, met error)
	Aside    func(context.Context, agent.Aside, app.Start) (string, error)

	status   ops.Status
	examples []string // of the last /help
	last     outcome
	asides   sync.WaitGroup
}

// Run reads and answers until the person leaves.
func (c *Chat) Run(ctx context.Context) (err error) {
	if c.status, err = c.Service.Status(ctx); err != nil {
		return err
	}
	if err := c.useModel(cmp.Or(c.Model, c.status.Model)); err != nil {
		return err
	}
	c.greet()
	if c.Thread != "" {
		if err := c.showHistory(ctx, ""); err != nil {
			return err
		}
	}
	ctx, leave := context.WithCancel(ctx)
	defer c.asides.Wait()
	defer leave()                                     // nobody waits for a suggestion
	service, told := c.Service, c.status.Watches.Told // /operator replaces both
	c.asides.Go(func() { tellFirings(ctx, c.Console, service, told) })
	typed := loadHistory(c.History)
	for interrupted := false; ; {
		c.Console.write(c.Console.log, "\n")
		c.Console.stoppable = &c.Service
		line, err := c.prompt(ctx, typed)
		c.last = outcome{line: line}
		if errors.Is(err, fault.Cancelled) && !interrupted {
			interrupted = true
			c.Console.Note("Ctrl-C again, Ctrl-D or /quit leaves.")
			continue
		}
		if interrupted = false; err == nil {
			err = c.answer(ctx, line)
		} else if !errors.Is(err, fault.Cancelled) && !errors.Is(err, io.EOF) {
			return err
		} else {
			err = io.EOF
		}
		if err == io.EOF { //nolint:errorlint // only the bare value means leaving
			break
		}
		if err != nil {
			c.last.err = fault.From(err)
			if c.Console.Fault("error", c.last.err); c.Remember != nil {
				c.asides.Go(func() { c.Remember(context.WithoutCancel(ctx), "tandem chat", err) }) // a busy store must not keep /stop from being typed
			}
		}
	}
	if c.Thread != "" {
		c.Console.Note("Resume this conversation with --thread %s.", c.Thread)
	}
	return nil
}

func (c *Chat) greet() {
	machine := "the LIVE machine (" + c.status.System + ")"
	if c.status.System == "sim" {
		machine = "the simulated ring"
	}
	if c.status.ReadOnly {
		machine += ", read-only"
	}
	lines := append([]string{"Operator " + c.status.Operator + ", model " + c.Model + ". /help lists the commands."}, c.Welcome...)
	if c.status.Stopped {
		lines = append(lines, "THE EMERGENCY STOP IS ON. `tandem status` says why.")
	}
	lines = append(lines, c.status.Watches.Lines()...)
	c.Console.Show(block.OfLines("Tandem on "+machine, lines...))
	if recent := c.status.Watches.Recent; len(recent) > 0 {
		c.Console.Show(watch.FiringsTable("Latest firings", recent))
	}
	if c.Model == config.Phrases {
		c.Console.write(c.Console.out, "\n")
		c.Console.Show(block.Block{Type: "text", Text: phrases.Help})
	}
}

func (c *Chat) answer(ctx context.Context, line string) error {
	if line == "" {
		return nil
	}
	if strings.HasPrefix(line, "/") {
		return c.command(ctx, line)
	}
	return c.send(ctx, line, "")
}

func (c *Chat) send(ctx context.Context, message, skill string) error {
	r, err := c.Service.Send(ctx, agent.Turn{Message: message, Skill: skill, Thread: c.Thread, Model: c.Model}, app.Start{Project: c.Project})
	if err != nil {
		return err
	}
	c.Thread = r.Thread
	ended, err := Watch(ctx, c.Console, c.Service, r.ID)
	c.last.run, c.last.err = r.ID, cmp.Or(ended.Error, ended.met)
	for _, b := range slices.Backward(ended.Blocks) {
		if t := b.Table; t != nil && len(t.Rows) > 0 && len(t.Columns) > 1 && t.Columns[0] == "channel" && slices.Contains(t.Columns, "description") {
			c.last.found = t.Rows[0][0]
		}
		if b.Form != nil && ended.Error == nil && c.Console.Interactive() {
			if message, err = c.Console.fill(ctx, *b.Form); err != nil {
				return nil //nolint:nilerr // the person has left the form
			}
			return c.send(ctx, message, "")
		}
	}
	return err
}
