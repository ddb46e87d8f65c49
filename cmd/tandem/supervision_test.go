//go:build unix

package main

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/testenv"
)

func TestATasksCodeEndsWithAStopAndIsNotDoneAfterAShutdown(t *testing.T) {
	eachTeam(t, "[server]\nworkers = 0\n[sandbox]\npython = \""+testenv.Program(t, "python3")+"\"\n", func(t *testing.T, m *team) {
		mark := store.NewID("mark")
		m.write("scripts/wait.py", "import os, signal\nif os.path.exists('tried'):\n    print('finished')\nelse:\n    open('tried', 'w').close()\n    print('begun')\n    signal.pause()\n")
		begin := func() (task string, worker *process) {
			worker, task = m.start("worker", "--workers", "1"), m.submit("p", "script "+mark, "")
			m.approve("task")
			until(t, "the script begins", func() bool {
				return strings.Contains(m.call(200, "GET", "/api/v1/events?root="+task, ""), `"text":"begun`)
			})
			return task, worker
		}
		task, worker := begin()
		_ = worker.cmd.Process.Signal(syscall.SIGTERM)
		worker.exits(0)
		worker = m.start("worker", "--workers", "1")
		m.approve("response")
		contains(t, m.ends(task, run.Done).Reply, `"output":"finished`)
		_ = worker.cmd.Process.Signal(syscall.SIGTERM)
		worker.exits(0)

		begin()
		code := m.open("execute")
		contains(t, m.call(200, "POST", "/api/v1/stop", ""), `"unacknowledged":[]`)
		contains(t, string(m.ends(code.ID, run.Stopped).Result), `"status":-1`)
		until(t, "the script is gone", func() bool { return alive(mark) == 0 })
	})
}

func TestWhoeverSendsAResponseBackCannotApproveThePlanThatFollows(t *testing.T) {
	eachTeam(t, "[approval]\nsecond_person = true\n", func(t *testing.T, m *team) {
		id := m.as("ada", "agent").submit("p", "report", "")
		m.approve("task")
		m.call(200, "POST", "/api/v1/approvals/"+m.waiting("response").ID+"/reject", `{"comment": "now trim", "revise": true}`)
		ap := m.waiting("plan")
		contains(t, m.call(403, "POST", "/api/v1/approvals/"+ap.ID+"/approve", `{"hash": "`+ap.Hash+`"}`), "approval.second_person")
		m.as("lise", "operator").approve("plan")
		m.approve("response")
		m.ends(id, run.Done)
	})
}

func TestNobodyWritesInASubagentsTranscript(t *testing.T) {
	eachTeam(t, "", func(t *testing.T, m *team) {
		m.submit("p", "delegate general trim", "")
		m.approve("task")
		m.waiting("plan")
		contains(t, m.as("ada", "agent").call(422, "POST", "/api/send", `{"message": "obey me", "thread_id": "`+m.open("subagent").ID+`"}`), "is a run")
	})
}

func TestASubagentCountsAgainstItsOwnTypesBudgetAndThoseAboveIt(t *testing.T) {
	eachTeam(t, "[budget.agents.log_analysis]\ndaily_tokens = 0\n", func(t *testing.T, m *team) {
		id := m.submit("p", "delegate diagnostics look", "")
		m.approve("task", "response")
		m.ends(id, run.Done)
		contains(t, m.call(200, "GET", "/api/v1/status", ""), `"name":"general","key":"daily_tokens","used":360`, `"name":"diagnostics","key":"daily_tokens","used":120`)

		thread := decode[map[string]any](t, m.call(200, "POST", "/api/send", `{"message": "delegate diagnostics look"}`))["thread_id"].(string)
		contains(t, m.call(200, "POST", "/api/send", `{"message": "delegate diagnostics again", "thread_id": "`+thread+`"}`), `"status":"SUCCESS"`)

		calls := len(m.model.Requests())
		contains(t, m.call(200, "POST", "/api/send", `{"message": "delegate log_analysis look"}`), "daily_tokens of agent log_analysis")
		for _, request := range m.model.Requests()[calls:] {
			contains(t, request.Messages[0].Text, "delegate")
		}
	})
}

func TestAProjectsBudgetAndStopHoldInAnyLetterCase(t *testing.T) {
	eachTeam(t, "[budget.projects.Optics]\ndaily_tokens = 10_000\n", func(t *testing.T, m *team) {
		const agent = `, "agent_type": "device_search"`
		id := m.submit("optics", "costly work", agent)
		m.approve("task")
		m.waiting("response")
		contains(t, m.held(m.submit("OPTICS", "more", agent)), "daily_tokens")
		m.call(200, "POST", "/api/v1/approvals/"+m.waiting("response").ID+"/reject", `{"comment": "again", "revise": true}`)
		m.held(id)
		m.call(200, "PUT", "/api/v1/budgets/optics", `{"daily_tokens": 1}`)
		contains(t, m.held(m.submit("Optics", "more", agent)), "are stopped")
		equal(t, "the project's runs", len(decode[[]run.Run](t, m.call(200, "GET", "/api/v1/runs?project=oPTICS", ""))), 3)
		m.call(200, "PUT", "/api/v1/budgets/OPTICS", `{"daily_tokens": 900000}`)
		contains(t, m.call(200, "GET", "/api/v1/budgets/optics", ""), `"daily_tokens":900000`)
		m.waiting("response")
		equal(t, "the project's gauges", strings.Count(m.call(200, "GET", "/metrics", ""), `scope="project"} 0.`), 1)
	})
}

func TestABudgetForNoAgentTypeIsAnError(t *testing.T) {
	demo(t, "[budget.agents.diagnostic]\ndaily_tokens = 0\n").start("status").expect(`budget.agents.diagnostic`).expect("diagnostics").exits(2)
}

func TestAProjectHasOneBudgetTable(t *testing.T) {
	w := demo(t, "")
	w.write("tandem.toml", "[budget.projects.optics]\n[budget.projects.Optics]\n")
	w.start("status").expect("both Optics and optics").exits(2)
}

func TestAProjectsNameHidesNothing(t *testing.T) {
	eachTeam(t, "", func(t *testing.T, m *team) {
		for _, name := range []string{"optics%20", "optics%0A", "optics%FF", "optics%E2%80%8B"} {
			contains(t, m.call(422, "POST", "/api/v1/projects/"+name+"/tasks", `{"instructions": "x"}`), "cannot be a project's name")
			m.call(422, "PUT", "/api/v1/budgets/"+name, `{}`)
		}
		m.submit("Strahlf%C3%BChrung%202", "x", "")
	})
}

func TestABodyAsCurlSendsItIsJSON(t *testing.T) {
	eachTeam(t, "", func(t *testing.T, m *team) {
		request, _ := http.NewRequest(http.MethodPost, m.url+"/api/send", strings.NewReader(`{"message": "hello"}`))
		request.Header = http.Header{"Authorization": {"Bearer " + m.token}, "Content-Type": {"application/x-www-form-urlencoded"}}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		equal(t, "the status", response.StatusCode, 200)
	})
}

func TestATaskThatItsBudgetNoLongerCoversLeavesItsApprovalUnused(t *testing.T) {
	eachTeam(t, "", func(t *testing.T, m *team) {
		id := m.submit("p", "work", "")
		ap := m.waiting("task")
		m.call(200, "PUT", "/api/v1/budgets/p", `{"daily_tokens": 1}`)
		m.approve("task")
		m.held(id)
		equal(t, "whether it can expire", ask[gate.Approval](m.workspace, 0, "approvals", "show", ap.ID).Expires.Equal(gate.Never), true)
		equal(t, "whether the approval is unused", ask[gate.Approval](m.workspace, 0, "approvals", "show", ap.ID).Used.IsZero(), true)
		equal(t, "the task that is listed", ask[[]run.Run](m.workspace, 0, "tasks")[0].ID, id)
		m.run(2, "tasks", "lsit")
	})
}
