package chat

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"

	xterm "golang.org/x/term"

	"tandem/internal/fault"
	"tandem/internal/ops"
)

// A typist feeds the line editor from the keyboard, until its context ends.
type typist struct {
	ctx         context.Context
	console     *Console
	editor      *xterm.Terminal
	rest        []byte
	interrupted bool
}

func (t *typist) Write(text []byte) (int, error) { return t.console.log.Write(text) }

func (t *typist) Read(into []byte) (int, error) {
	for len(t.rest) == 0 {
		select {
		case keys, open := <-t.console.listen():
			if !open {
				return 0, io.EOF
			}
			if strings.Contains(string(keys), keyStop) {
				return 0, errStopKey
			}
			t.rest, t.interrupted = keys, strings.Contains(string(keys), keyInterrupt)
		case blocks := <-t.console.notices:
			for _, b := range blocks {
				if text := renderer(t.console.log).Block(b); text != "" {
					_, _ = t.editor.Write([]byte(text + "\n")) // above the line that is being typed; a lost terminal ends the reading
				}
			}
		case <-t.ctx.Done():
			return 0, context.Cause(t.ctx)
		}
	}
	n := copy(into, t.rest)
	t.rest = t.rest[n:]
	return n, nil
}

// errInterrupted is Ctrl-C at a prompt.
var errInterrupted = fault.Cancelled.New("interrupted")

var errStopKey = errors.New("the stop key was pressed")

// readLine asks for a line, with editing and any history. Pasted lines are one answer.
// The stop key latches the stop and drops what has been typed, and the question is then put again.
func (c *Console) readLine(ctx context.Context, prompt string, prepare func(*xterm.Terminal)) (string, error) {
	if !c.Interactive() {
		return c.readPipedLine(ctx)
	}
	for {
		line, err := c.edit(ctx, prompt, prepare)
		if !errors.Is(err, errStopKey) {
			return line, err
		}
		c.stop(ctx)
	}
}

// stop is what the stop key does, wherever it is pressed.
func (c *Console) stop(ctx context.Context) {
	report, err := c.stoppable.Stop(context.WithoutCancel(ctx), "Ctrl-X at the terminal")
	if err == nil {
		c.Note("THE EMERGENCY STOP IS ON. `tandem release` lifts it.")
		err = report.Err()
	}
	if err != nil {
		c.Fault("error", fault.From(err))
	}
}

func (c *Console) edit(ctx context.Context, prompt string, prepare func(*xterm.Terminal)) (string, error) {
	c.Live("")
	c.listen()
	keys := &typist{ctx: ctx, console: c, rest: []byte(c.typeAhead)}
	c.typeAhead = ""
	editor := xterm.NewTerminal(keys, prompt)
	keys.editor = editor
	_ = editor.SetSize(size(c.log)) // it fails only as writing does
	editor.SetBracketedPasteMode(true)
	defer editor.SetBracketedPasteMode(false)
	if prepare != nil {
		prepare(editor)
	}
	var pasted string
	for {
		switch line, err := editor.ReadLine(); {
		case err == xterm.ErrPasteIndicator: //nolint:errorlint // it is returned bare
			pasted += line + "\n"
			editor.SetPrompt("")
		case err == nil:
			return strings.TrimSpace(pasted + line), nil
		case keys.interrupted:
			c.write(c.log, "^C\n")
			return "", errInterrupted
		default:
			c.write(c.log, "\n")
			return "", err
		}
	}
}

// readPipedLine shows notices while it waits. Once ctx has ended, the input must not be read again.
func (c *Console) readPipedLine(ctx context.Context) (string, error) {
	if c.lines == nil {
		c.lines = bufio.NewReader(c.in)
	}
	var line string
	read := make(chan error, 1)
	go func() {
		var err error
		if line, err = c.lines.ReadString('\n'); line != "" {
			err = nil
		}
		read <- err
	}()
	for {
		select {
		case err := <-read:
			return strings.TrimSpace(line), err
		case blocks := <-c.notices:
			c.Show(blocks...)
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
}

// forgetKeys drops what was typed ahead, which must never answer a question that had not been seen.
// Only the stop key still counts.
func (c *Console) forgetKeys(ctx context.Context) {
	for keys := c.listen(); len(keys) > 0; {
		if strings.Contains(string(<-keys), keyStop) {
			c.stop(ctx)
		}
	}
}

// Question asks the person at the terminal for one line. The stop key stops service.
func (c *Console) Question(ctx context.Context, service ops.Service, prompt string) (string, error) {
	c.stoppable = &service
	c.forgetKeys(ctx)
	return c.readLine(ctx, prompt, nil)
}

// Confirm reports whether there is a person at the terminal, and they answer yes.
func (c *Console) Confirm(ctx context.Context, service ops.Service, question string) bool {
	if !c.Interactive() {
		return false
	}
	answer, _ := c.Question(ctx, service, question+" y or n: ") // no answer is a no
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}
