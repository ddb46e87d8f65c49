//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/testenv"
)

// An mcpClient is Python's, connected to a URL or to a command that it starts.
type mcpClient struct {
	t     *testing.T
	in    io.Writer
	out   *bufio.Reader
	log   *screen
	tools []string
	hints map[string]mcpHints
}

type mcpHints struct{ ReadOnlyHint, DestructiveHint bool }

func (w *workspace) mcpClient(mode string, target ...string) *mcpClient {
	script := filepath.Join(testenv.Root(), "cmd", "tandem", "testdata", "mcp_client.py")
	cmd := exec.Command(testenv.Program(w.t, "python"), append([]string{script, mode}, target...)...)
	c := &mcpClient{t: w.t, log: &screen{}}
	cmd.Dir, cmd.Env, cmd.Stderr = w.dir, w.env, c.log
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() {
		_ = in.Close()
		_ = cmd.Wait()
	})
	c.in, c.out = in, bufio.NewReader(out)
	c.tools = decode[[]string](w.t, c.line())
	c.hints = decode[map[string]mcpHints](w.t, c.line())
	return c
}

func (c *mcpClient) line() string {
	c.t.Helper()
	line, err := c.out.ReadString('\n')
	if err != nil {
		c.t.Fatalf("the client has ended:\n%s", c.log)
	}
	return line
}

// call requires success or failure, and returns the result's text or its media type.
func (c *mcpClient) call(fails bool, tool, arguments string) string {
	c.t.Helper()
	fmt.Fprintf(c.in, "[%q, %s]\n", tool, strings.ReplaceAll(arguments, "\n", " "))
	result := decode[struct {
		IsError bool
		Content []struct{ Text, MimeType string }
	}](c.t, c.line())
	if result.IsError != fails {
		c.t.Fatalf("%s gave %+v", tool, result)
	}
	return result.Content[0].Text + result.Content[0].MimeType
}

type proposed struct {
	Data struct{ Run, Approval string }
}

func TestAnMCPClientReadsProposesAndStopsButCannotApprove(t *testing.T) {
	self, _ := os.Executable()
	for _, way := range []string{"stdio", "stdio, legacy", "http", "http, legacy", "relay"} {
		t.Run(way, func(t *testing.T) {
			w, machine := ring(t, "")
			client, target, mode := w.with("TANDEM_TOKEN="+w.token("bot", "admin")), []string{self, "mcp"}, "auto"
			if !strings.HasPrefix(way, "stdio") {
				_, url := w.serving()
				if client = w.afar(url, "bot", "admin"); way != "relay" {
					target = []string{url + "/mcp"}
				}
			}
			if strings.HasSuffix(way, "legacy") {
				mode = "legacy"
			}
			c := client.mcpClient(mode, target...)
			contains(t, strings.Join(c.tools, " "), "get_parameter", "search_device", "propose_plan", "undo_run", "get_run", "stop")
			for _, tool := range c.tools {
				if strings.Contains(tool, "approv") || strings.Contains(tool, "release") {
					t.Errorf("%s is offered", tool)
				}
			}
			contains(t, c.call(false, "get_parameter", `{"channels": ["DCCT"]}`), "300 mA")
			contains(t, c.call(true, "propose_plan", strings.Replace(examplePlan, "70.5", "101", 1)), "above its limit")
			contains(t, c.call(true, "propose_plan", strings.Replace(examplePlan, "{", `{"approved_by": {"name": "ada"},`, 1)), "unknown key")

			p := decode[proposed](t, c.call(false, "propose_plan", examplePlan)).Data
			contains(t, c.call(false, "get_run", `{"run": "`+p.Run+`"}`), "waiting", p.Approval)
			equal(t, "the quadrupole before approval", machine.Get("Q1:SETI"), "70")
			equal(t, "who asked", ask[gate.Approval](w, 0, "approvals", "show", p.Approval).Authors[0], "bot")
			w.run(0, "approvals", "approve", p.Approval)
			contains(t, c.call(false, "get_run", `{"run": "`+p.Run+`", "wait_seconds": 50}`), `"state":"done"`, "scan-4.csv")
			equal(t, "the quadrupole", machine.Get("Q1:SETI"), "70.5")
			contains(t, c.call(false, "read_artifact", `{"path": "runs/`+p.Run+`/scan-4.csv"}`), `COR:SETI,BPM:X,time\n-1,-2,`)
			equal(t, "the plot", c.call(false, "read_artifact", `{"path": "runs/`+p.Run+`/scan-4.png"}`), "image/png")

			undo := decode[proposed](t, c.call(false, "undo_run", `{}`)).Data
			contains(t, c.call(false, "cancel_run", `{"run": "`+undo.Run+`"}`), "cancelled")
			theirs := ask[run.Run](w, 0, "plans", "run", "plan.json", "--detach")
			contains(t, c.call(true, "cancel_run", `{"run": "`+theirs.ID+`"}`), "access.forbidden")
			contains(t, c.call(false, "stop", `{"reason": "smoke"}`), "latched")
			contains(t, c.call(true, "propose_plan", examplePlan), "emergency stop is on (bot: smoke)")
		})
	}
}

func TestAnMCPClientIsHeldToItsTokenAndGetsLargeResultsInParts(t *testing.T) {
	self, _ := os.Executable()
	t.Parallel()
	w := newWorkspace(t, map[string]string{"tandem.toml": "logs.big.path = \"big.log\"", "big.log": strings.Repeat("2026-01-01 00:00:00 INFO "+strings.Repeat("é", 200)+"\n", 200)})
	c := w.with("TANDEM_TOKEN="+w.token("vic", "viewer")).mcpClient("auto", self, "mcp")
	contains(t, c.call(true, "propose_plan", examplePlan), "access.forbidden")
	for tool, want := range map[string]mcpHints{"get_parameter": {true, false}, "get_run": {true, false}, "run_cj": {false, false},
		"propose_plan": {false, true}, "execute_code": {false, true}, "stop": {false, true}} {
		equal(t, "the hints of "+tool, c.hints[tool], want)
	}

	path := decode[struct{ Whole string }](t, c.call(false, "read_log", `{"source": "big", "limit": 200}`)).Whole
	if path == "" {
		t.Fatal("the result was not cut")
	}
	whole := ""
	for offset := 0; offset > 0 || whole == ""; {
		part := decode[struct {
			Data struct {
				Text string
				Next int `json:"next_offset"`
			}
		}](t, c.call(false, "read_artifact", fmt.Sprintf(`{"path": %q, "offset": %d}`, path, offset))).Data
		whole, offset = whole+part.Text, part.Next
	}
	equal(t, "the parts making the file", whole == w.read(path), true)
	w.run(0, "tokens", "revoke", "vic")
	contains(t, c.call(true, "get_parameter", `{"channels": ["DCCT"]}`), "revoked")
}

const mcpGreeting = `{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}}`

func TestAPlanOutlastsTheMCPClientThatProposedIt(t *testing.T) {
	w, machine := ring(t, "")
	p := w.prepare([]string{"mcp"})
	in, _ := p.cmd.StdinPipe()
	p.cmd.Stdout, p.cmd.Stderr = p.log, p.log
	p.started(p.cmd.Start(), func() {})
	fmt.Fprintln(in, mcpGreeting)
	p.expect("serverInfo")
	fmt.Fprintln(in, `{"jsonrpc": "2.0", "method": "notifications/initialized"}`)
	fmt.Fprintln(in, `{"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "propose_plan", "arguments": {"actions": [`+
		`{"type": "wait", "until": {"channel": "DCCT", "below": 1}, "timeout": 60}, {"type": "write", "channel": "Q1:SETI", "value": 71}]}}}`)
	p.expect("waiting")
	w.run(0, "approvals", "approve", w.pending().ID)
	_ = in.Close()
	machine.Put("DCCT", 0)
	p.exits(0)
	equal(t, "the quadrupole", machine.Get("Q1:SETI"), "71")
}

func TestMCPEndsOnSIGTERMWhileItsClientStays(t *testing.T) {
	t.Parallel()
	p := newWorkspace(t, map[string]string{"tandem.toml": ""}).prepare([]string{"mcp"})
	in, _ := p.cmd.StdinPipe()
	p.cmd.Stdout, p.cmd.Stderr = p.log, p.log
	p.started(p.cmd.Start(), func() {})
	fmt.Fprintln(in, mcpGreeting)
	_ = p.expect("serverInfo").cmd.Process.Signal(syscall.SIGTERM)
	p.exits(0)
}

func TestAnMCPClientIsToldWhoMustApproveWhatItsCodeProposes(t *testing.T) {
	w := demo(t, fmt.Sprintf("[sandbox]\npython = %q\n", testenv.Program(t, "python3")))
	_, url := w.serving()
	c := w.afar(url, "bot", "agent").mcpClient("auto", url+"/mcp")
	answer := c.call(false, "execute_code", `{"code": "emit_plan({'actions': [{'type': 'write', 'channel': '`+corrector+`', 'value': 0.1}]})"}`)
	contains(t, answer, `"approval":"`+w.pending().ID)
	contains(t, c.call(true, "run_procedure", `{"name": "orbit"}`), "procedure.not_found")
	viewer := w.afar(url, "guest", "viewer").mcpClient("auto", url+"/mcp")
	contains(t, viewer.call(true, "execute_code", `{"code": "print(1)"}`), "access.forbidden")
	contains(t, viewer.call(true, "spawn_subagent", `{"agent": "general", "task": "x"}`), "access.forbidden")
}
