package chat

import (
	"bufio"
	"context"
	"io"
	"strings"

	xterm "golang.org/x/term"

	"tandem/internal/fault"
)

// A typist feeds the line editor from the keyboard, until its context ends.
type typist struct {
	ctx         context.Context
	console     *Console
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
			t.rest, t.interrupted = keys, strings.Contains(string(keys), keyInterrupt)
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

// readLine asks for a line, with editing and any history. Pasted lines are one answer.
func (c *Console) readLine(ctx context.Context, prompt string, prepare func(*xterm.Terminal)) (string, error) {
	if !c.Interactive() {
		return c.readPipedLine()
	}
	c.Live("")
	c.listen()
	keys := &typist{ctx: ctx, console: c, rest: []byte(c.typeAhead)}
	c.typeAhead = ""
	editor := xterm.NewTerminal(keys, prompt)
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

func (c *Console) readPipedLine() (string, error) {
	if c.lines == nil {
		c.lines = bufio.NewReader(c.in)
	}
	line, err := c.lines.ReadString('\n')
	if line != "" {
		err = nil
	}
	return strings.TrimSpace(line), err
}

// forgetKeys drops what was typed ahead, which must never answer a question that had not been seen.
func (c *Console) forgetKeys() {
	for keys := c.listen(); len(keys) > 0; {
		<-keys
	}
}

// Question asks the person at the terminal for one line.
func (c *Console) Question(ctx context.Context, prompt string) (string, error) {
	return c.readLine(ctx, prompt, nil)
}
