//go:build unix

package main

import (
	"strings"
	"sync/atomic"
	"testing"

	"tandem/internal/gate"
	"tandem/internal/llm/llmtest"
	"tandem/internal/run"
)

// held returns what a run waits for, once that is something other than an approval.
func (m *team) held(id string) string {
	m.t.Helper()
	var r run.Run
	until(m.t, "run "+id+" is held", func() bool {
		r = decode[run.Run](m.t, m.call(200, "GET", "/api/v1/runs/"+id, ""))
		return r.WaitsFor != nil || r.State.Ended()
	})
	if r.State != run.Waiting {
		m.t.Fatalf("the run is %s: %v", r.State, r.Error)
	}
	return r.WaitsFor.Message
}

func TestATaskGoesOnWhenItsLimitIsRaisedAndItsResponseKeeps(t *testing.T) {
	eachTeam(t, "[budget.projects.p]\ndaily_tokens = 10_000\n", func(t *testing.T, m *team) {
		id := m.submit("p", "costly work", `, "agent_type": "device_search"`)
		m.approve("task")
		response := m.waiting("response")
		equal(t, "when the response expires", response.Expires.Equal(gate.Never), true)
		m.call(200, "POST", "/api/v1/approvals/"+response.ID+"/reject", `{"comment": "again", "revise": true}`)
		m.held(id)
		contains(t, m.run(0, "status"), "waits: the budget's daily_tokens")
		_ = m.server.cmd.Process.Kill()
		m.server.exits(-1)
		m.serve()

		read := m.call(200, "GET", "/api/v1/budgets/p", "")
		m.call(200, "PUT", "/api/v1/budgets/p", strings.Replace(read, `"daily_tokens":10000`, `"daily_tokens":50000`, 1))
		contains(t, m.call(409, "PUT", "/api/v1/budgets/p", strings.Replace(read, `{`, `{"thread_usd":9,`, 1)), "budget.changed")
		m.approve("response")
		m.ends(id, run.Done)
		equal(t, "the model calls", len(m.model.Requests()), 2)
		equal(t, "who lifted the stop", ask[[]gate.Entry](m.workspace, 0, "audit", "list", "--action", "stop.released")[0].Operator, "grace")
	})
}

func TestATaskWaitsWhileItsCommandLineClientFails(t *testing.T) {
	eachTeam(t, "", func(t *testing.T, m *team) {
		_ = m.server.cmd.Process.Kill()
		m.server.exits(-1)
		m.write("tandem.toml", `model = "client"
[models.client]
provider = "claude-cli"
command = ["sh", "-c", "echo not signed in >&2; exit 1"]
`)
		m.serve()
		id := m.submit("p", "look around", "")
		m.approve("task")
		contains(t, m.held(id), "not signed in")
	})
}

func TestATaskAndItsSubagentWaitOutAModelsOutage(t *testing.T) {
	eachTeam(t, "", func(t *testing.T, m *team) {
		var up atomic.Bool
		model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
			if strings.HasPrefix(r.Messages[0].Text, "look") && !up.Load() {
				return llmtest.Fail(503, "")
			}
			return obey(r)
		})
		_ = m.server.cmd.Process.Kill()
		m.server.exits(-1)
		m.write("tandem.toml", modelAt(model, "openai")+"[agent]\nretries = 0\n")
		m.serve()
		id := m.submit("p", "delegate diagnostics look around", "")
		m.approve("task")
		model.Await(2)
		contains(t, m.held(m.latest().ID), "503")
		up.Store(true)
		m.approve("response")
		contains(t, m.ends(id, run.Done).Reply, "answer to: look around")
	})
}
