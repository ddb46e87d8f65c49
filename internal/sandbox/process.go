package sandbox

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"
)

// A Process is a running program. Write goes to its input and Read comes from its output.
// It must be closed.
type Process struct {
	input, output *os.File
	kill          context.CancelFunc
	ended         chan struct{}
	err           error
}

// Start runs a program in a process group of its own. The whole group is killed when the
// program ends, when ctx ends, on Close, and when Tandem dies, however it does.
func (h Host) Start(ctx context.Context, c Command) (*Process, error) {
	cmd, err := h.prepare(ctx, c)
	if err != nil {
		return nil, err
	}
	// These are our own pipes, because os/exec's would lose unread output when the program ends.
	stdin, input, inputErr := os.Pipe()
	output, stdout, outputErr := os.Pipe()
	complaints, stderr, complaintsErr := os.Pipe()
	defer closeAll(stdin, stdout, stderr)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	var killGroup func()
	if err = errors.Join(inputErr, outputErr, complaintsErr); err == nil {
		killGroup, err = startGroup(cmd)
	}
	if err != nil {
		closeAll(input, output, complaints)
		return nil, NotStarted.New("%w", err)
	}

	ctx, kill := context.WithCancel(ctx)
	p := &Process{input: input, output: output, kill: kill, ended: make(chan struct{})}
	context.AfterFunc(ctx, func() {
		killGroup()
		_ = cmd.Process.Kill() // in case it has left the group
	})
	said := make(chan string, 1)
	go func() { said <- lastWords(complaints) }()
	go func() {
		defer close(p.ended)
		defer kill()
		err := cmd.Wait()
		killGroup()
		// A process that has left the group may hold the pipe open for ever.
		defer time.AfterFunc(time.Second, func() { closeAll(complaints) }).Stop()
		defer complaints.Close()
		switch words := <-said; {
		case err == nil:
		case ctx.Err() != nil:
			p.err = context.Cause(ctx)
		default:
			p.err = ProgramFailed.New("%s ended: %w%s", cmd.Path, err, strings.TrimRight("\n"+words, "\n"))
		}
	}()
	return p, nil
}

// Output runs a program to its end. It returns what that printed, which must be under a limit, even if it failed.
func (h Host) Output(ctx context.Context, c Command, limit int64) (string, error) {
	process, err := h.Start(ctx, c)
	if err != nil {
		return "", err
	}
	defer process.Close()
	go func() {
		_, _ = io.WriteString(process, c.Input) // if it stops reading, its status says why
		_ = process.CloseInput()
	}()
	text, _ := io.ReadAll(io.LimitReader(process, limit)) // Wait says what went wrong
	if int64(len(text)) == limit {
		return "", ProgramFailed.New("%s printed more than %d bytes", c.Argv[0], limit)
	}
	return string(text), process.Wait()
}

func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close() // a pipe holds nothing back, and may be nil or closed
	}
}

// lastWords reads to the end, and keeps what is most likely to explain a failure.
func lastWords(from io.Reader) string {
	words := Ends{Tail: 1000}
	_, _ = io.Copy(&words, from) // what came before the error is all that there is
	return strings.TrimSpace(words.Joined(""))
}

func (p *Process) Read(b []byte) (int, error)  { return p.output.Read(b) }
func (p *Process) Write(b []byte) (int, error) { return p.input.Write(b) }

// CloseInput tells the program that nothing more will come.
func (p *Process) CloseInput() error { return p.input.Close() }

// Wait returns once the program has ended: nil, the cause of ctx's end if that killed it,
// or a ProgramFailed fault with the last of its error output. Output can still be read.
func (p *Process) Wait() error {
	<-p.ended
	return p.err
}

// Close kills the group, waits for the program, and ends any Read or Write.
func (p *Process) Close() error {
	p.kill()
	<-p.ended
	closeAll(p.input, p.output)
	return nil
}
