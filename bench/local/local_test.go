// Package local takes one turn, with a tool call, through a real llama.cpp and a real Ollama.
// It shows that they accept Tandem's requests and that Tandem reads their streams. The model is
// far too small to show anything about the quality of answers.
package local

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"tandem/internal/agent"
	"tandem/internal/app"
	"tandem/internal/config"
	"tandem/internal/llm"
	"tandem/internal/llm/openai"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/testenv"
)

const current = "SR-DI-DCCT-01:SIGNAL"

// This model would not call a tool by itself, so both servers' templates hold worked examples.
const modelfile = `FROM %s
PARAMETER stop <|im_end|>
PARAMETER num_thread 1
TEMPLATE """<|im_start|>system
{{ .System }}
{{ range .Tools }}{{ .Function }}
{{ end }}<|im_end|>
` + "%s" + `{{ range .Messages }}{{ if ne .Role "system" }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}</tool_call>{{ end }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
"""
`

func examples() (text string) {
	for _, name := range []string{"LI-RF-01:POWER", "BR-VA-GAUGE-02:PRESSURE", "BR-DI-DCCT-03:SIGNAL"} {
		text += fmt.Sprintf("<|im_start|>user\nRead %[1]s\n\n[Tandem] Begin by calling get_parameter.<|im_end|>\n<|im_start|>assistant\n"+
			`<tool_call>{"name": "get_parameter", "arguments": {"channels": ["%[1]s"]}}</tool_call><|im_end|>`+"\n<|im_start|>tool\n"+
			`{"summary":"%[1]s = %[2]d"}<|im_end|>`+"\n<|im_start|>assistant\nIt is %[2]d.<|im_end|>\n", name, len(name))
	}
	return text
}

func check(b *testing.B, err error) {
	if b.Helper(); err != nil {
		b.Fatal(err)
	}
}

// fetched is a path below the folder that bench/run fills.
func fetched(name string) string { return filepath.Join(testenv.Root(), ".tools", "local", name) }

// serve starts a server on loopback until the benchmark ends, and waits until an address answers.
func serve(b *testing.B, address string, program string, args ...string) (stop func()) {
	server := exec.Command(fetched(program), args...)
	if testing.Verbose() {
		server.Stderr = os.Stderr
	}
	check(b, server.Start())
	stop = func() {
		_ = server.Process.Signal(os.Interrupt) // so that Ollama ends its runner
		_ = server.Wait()
	}
	b.Cleanup(stop)
	for end, tick := time.Now().Add(2*time.Minute), time.Tick(100*time.Millisecond); time.Now().Before(end); <-tick {
		if response, err := http.Get(address); err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
			return stop
		}
	}
	b.Fatalf("%s never answered", program)
	return stop
}

func BenchmarkATurnWithAToolCall(b *testing.B) {
	home, host := b.TempDir(), fmt.Sprint("127.0.0.1:", testenv.FreePort(b))
	for name, value := range map[string]string{"HOME": home, "OLLAMA_HOST": host, "OLLAMA_CONTEXT_LENGTH": "8192", "OLLAMA_NO_CLOUD": "1"} {
		b.Setenv(name, value)
	}
	stop := serve(b, "http://"+host, "ollama/bin/ollama", "serve")
	ollama := func(args ...string) string {
		output, err := exec.Command(fetched("ollama/bin/ollama"), args...).CombinedOutput()
		if err != nil {
			b.Fatalf("%v: %s", err, output)
		}
		return string(output)
	}
	model, err := filepath.EvalSymlinks(fetched("model")) // Ollama wants the folder's real path
	check(b, err)
	testenv.WriteFiles(b, home, map[string]string{"Modelfile": fmt.Sprintf(modelfile, model, examples())})
	ollama("create", "small", "--file", filepath.Join(home, "Modelfile"))
	weights := regexp.MustCompile(`(?m)^FROM (/.*)`).FindStringSubmatch(ollama("show", "--modelfile", "small"))[1] // now as GGUF
	b.Run("ollama", func(b *testing.B) { turn(b, host) })
	stop()

	template, err := os.ReadFile("template.jinja")
	check(b, err)
	testenv.WriteFiles(b, home, map[string]string{"template.jinja": strings.Replace(string(template), "EXAMPLES\n", examples(), 1)})
	port := fmt.Sprint(testenv.FreePort(b))
	serve(b, "http://127.0.0.1:"+port+"/health", "llama.cpp/bin/llama-server", "--jinja", "--host", "127.0.0.1", "--port", port, "-c", "8192", "--threads", "1", "-m", weights,
		"--chat-template-file", filepath.Join(home, "template.jinja"))
	b.Run("llama.cpp", func(b *testing.B) { turn(b, "127.0.0.1:"+port) })
}

func turn(b *testing.B, host string) {
	settings := fmt.Sprintf("[models.m]\nmodel = \"small\"\nbase_url = \"http://%s/v1\"\ncontext_tokens = 8192\nmax_output_tokens = 80\nextra = { temperature = 0 }\n"+
		"[agent]\nmax_iterations = 3\n", host)
	c, err := config.Load(testenv.WriteFiles(b, b.TempDir(), map[string]string{"tandem.toml": settings}))
	check(b, err)
	workspace, err := app.Open(c, app.Kit{Providers: map[string]func(llm.Endpoint) llm.Provider{"openai": openai.New},
		Drivers: map[string]func(channel.Setup) (channel.Driver, error){"sim": sim.Open}})
	check(b, err)
	defer workspace.Close()
	session := ops.Console(workspace)
	for b.Loop() {
		r, err := session.Send(b.Context(), agent.Turn{Message: "Read " + current, Tool: "get_parameter"}, app.Start{})
		check(b, err)
		var usage llm.Usage
		r, err = session.Follow(b.Context(), r.ID, func(e run.Event) error {
			if e.Type == agent.EventReply {
				usage = run.DataOf[agent.Reply](e).Usage
			}
			return nil
		})
		check(b, err)
		entries, err := agent.Transcript(workspace.DB.Read(b.Context()), r.Thread)
		check(b, err)
		if r.State != run.Done || len(entries) < 4 || !strings.Contains(entries[2].Text, current+" = ") || usage.Total() == 0 {
			b.Fatalf("the turn ended %s (%v): %+v", r.State, r.Error, entries)
		}
		b.Logf("it answered %q", r.Reply)
		b.ReportMetric(float64(usage.Total()-usage.Output), "prompt-tokens")
	}
}
