package tangoserver

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"os/exec"
	"sync"
	"testing"

	"tandem/internal/testenv"
)

//go:embed client.py
var clientScript string

// A client is one PyTango process, kept because starting it takes longer than most tests.
type client struct {
	mu         sync.Mutex
	process    *exec.Cmd
	questions  *json.Encoder
	answers    *json.Decoder
	complaints bytes.Buffer
}

func newClient(t testing.TB, env []string) *client {
	t.Helper()
	c := &client{process: command(env, testenv.Program(t, "python"), "-u", "-c", clientScript)}
	input, err := c.process.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	output, err := c.process.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	c.process.Stderr, c.questions, c.answers = &c.complaints, json.NewEncoder(input), json.NewDecoder(output)
	if err := c.process.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.end)
	return c
}

func (c *client) end() {
	_ = c.process.Process.Kill() // it may have ended by itself
	_ = c.process.Wait()
}

func (c *client) eval(t testing.TB, expression string, args ...any) string {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	var answer struct{ Value, Error string }
	err := c.questions.Encode([]any{expression, args})
	if err == nil {
		err = c.answers.Decode(&answer)
	}
	if err != nil {
		c.end()
		t.Fatalf("PyTango: %v\n%s", err, &c.complaints)
	}
	if answer.Error != "" {
		t.Fatalf("PyTango: %s with %v:\n%s", expression, args, answer.Error)
	}
	return answer.Value
}
