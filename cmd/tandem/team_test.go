//go:build unix

package main

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"tandem/internal/gate"
	"tandem/internal/llm"
	"tandem/internal/llm/llmtest"
	"tandem/internal/run"
	"tandem/internal/store/storetest"
)

// serving starts a server on a free port, and returns once it answers.
func (w *workspace) serving(flags ...string) (p *process, url string) {
	p = w.start(append([]string{"serve", "--listen", "127.0.0.1:0", "--json"}, flags...)...)
	until(w.t, "the server's address", func() bool {
		select {
		case <-p.done:
			w.t.Fatalf("the server has ended: %s", p.log)
		default:
		}
		return strings.HasSuffix(p.out.String(), "\n")
	})
	return p, decode[map[string]string](w.t, p.out.String())["url"]
}

func (w *workspace) token(name, role string) string {
	return strings.TrimSuffix(w.run(0, "tokens", "create", name, "--role", role), "\n")
}

// afar is someone on another host: they have the plans and a token, but no workspace and no way to the machine.
func (w *workspace) afar(url, name, role string) *workspace {
	return newWorkspace(w.t, map[string]string{"plan.json": examplePlan, "long.yaml": longScan}, "TANDEM_SERVER="+url, "TANDEM_TOKEN="+w.token(name, role), "EPICS_CA_SERVER_PORT=1")
}

// A team is a served workspace on the simulator, whose model does what a task's first word says.
type team struct {
	*workspace
	model      *llmtest.Server
	server     *process
	url, token string
}

func obey(r llmtest.Request) llmtest.Step {
	word, rest, _ := strings.Cut(r.Messages[0].Text, " ")
	switch last := r.Last(); {
	case word == "hang":
		return llmtest.Hang("Thinking", nil)
	case word == "loop":
		return llmtest.Call("get_parameter", readCurrent)
	case word == "fail":
		return llmtest.Fail(400, "")
	case word == "costly":
		return llmtest.Say("dear").Using(llm.Usage{Input: 6000, Output: 2500})
	case word == "script" && last.Role == llm.User:
		return llmtest.Call("run_script", `{"name": "wait", "args": ["`+rest+`"]}`)
	case word == "delegate" && last.Role == llm.User:
		agent, task, _ := strings.Cut(rest, " ")
		return llmtest.Call("spawn_subagent", `{"agent": "`+agent+`", "task": "`+task+`"}`)
	case (word == "trim" || strings.HasSuffix(last.Text, "now trim")) && last.Role == llm.User:
		return llmtest.Call("propose_plan", `{"actions": [{"type": "write", "channel": "`+corrector+`", "value": 0.1, "relative": true}]}`)
	default:
		return llmtest.Say("answer to: " + last.Text)
	}
}

// eachTeam runs a test on SQLite and on PostgreSQL. settings are added to tandem.toml.
func eachTeam(t *testing.T, settings string, test func(*testing.T, *team)) {
	storetest.Each(t, func(t *testing.T, address string) {
		m := &team{model: llmtest.StartFunc(t, obey), workspace: newWorkspace(t, nil, "TANDEM_STORE_URL="+address)}
		m.run(0, "init", "--demo")
		m.write("tandem.toml", modelAt(m.model, "openai")+"max_output_tokens = 2500\ninput_usd = 100\noutput_usd = 100\n"+settings)
		m.token = m.workspace.token("grace", "admin")
		m.serve()
		test(t, m)
	})
}

func (m *team) serve(flags ...string) { m.server, m.url = m.serving(flags...) }

func (m *team) call(status int, method, path, body string) string {
	m.t.Helper()
	request, _ := http.NewRequest(method, m.url+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+m.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		m.t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	if response.StatusCode != status {
		m.t.Fatalf("%s %s gave %d, not %d: %s", method, path, response.StatusCode, status, text)
	}
	return string(text)
}

func (m *team) submit(project, instructions, more string) string {
	m.t.Helper()
	return decode[run.Run](m.t, m.call(202, "POST", "/api/v1/projects/"+project+"/tasks", `{"instructions": "`+instructions+`"`+more+`}`)).ID
}

// waiting returns the pending approval of a kind, once there is one.
func (m *team) waiting(kind string) (ap gate.Approval) {
	m.t.Helper()
	until(m.t, "an approval of kind "+kind, func() bool {
		all := decode[[]gate.Approval](m.t, m.call(200, "GET", "/api/v1/approvals", ""))
		i := slices.IndexFunc(all, func(ap gate.Approval) bool { return ap.Kind == kind })
		if i >= 0 {
			ap = all[i]
		}
		return i >= 0
	})
	return ap
}

func (m *team) approve(kinds ...string) {
	m.t.Helper()
	for _, kind := range kinds {
		ap := m.waiting(kind)
		m.call(200, "POST", "/api/v1/approvals/"+ap.ID+"/approve", `{"hash": "`+ap.Hash+`"}`)
	}
}

func (m *team) ends(id string, state run.State) (r run.Run) {
	m.t.Helper()
	until(m.t, "run "+id+" ends", func() bool {
		r = decode[run.Run](m.t, m.call(200, "GET", "/api/v1/runs/"+id, ""))
		return r.State.Ended()
	})
	if r.State != state {
		m.t.Fatalf("run %s ended %s, not %s: %v", id, r.State, state, r.Error)
	}
	return r
}

// as is the same team, seen through a new token.
func (m *team) as(name, role string) *team {
	other := *m
	other.token = m.workspace.token(name, role)
	return &other
}

// open returns the open run of a kind, once there is one.
func (m *team) open(kind string) run.Run {
	m.t.Helper()
	var found []run.Run
	until(m.t, "an open run of kind "+kind, func() bool {
		found = decode[[]run.Run](m.t, m.call(200, "GET", "/api/v1/runs?open=true&kind="+kind, ""))
		return len(found) > 0
	})
	return found[0]
}
