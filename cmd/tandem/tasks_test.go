//go:build unix

package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"tandem/internal/gate"
	"tandem/internal/run"
)

func TestATaskPassesBothApprovalsAndSurvivesAKillAtEachWait(t *testing.T) {
	eachTeam(t, "", func(t *testing.T, m *team) {
		id := m.submit("optics", "trim the corrector", "")
		first := m.waiting("task")
		contains(t, m.call(200, "GET", "/api/v1/approvals/"+first.ID, ""), `"estimate":{"tokens":`, `"priced":true`)
		equal(t, "the model calls before approval", len(m.model.Requests()), 0)
		for _, kind := range []string{"task", "plan", "response"} {
			m.waiting(kind)
			equal(t, "the reply before its approval", ask[run.Run](m.workspace, 0, "tasks", "show", id).Reply, "")
			_ = m.server.cmd.Process.Kill()
			m.server.exits(-1)
			m.serve()
			m.approve(kind)
		}
		contains(t, m.ends(id, run.Done).Reply, "is done")
		equal(t, "the corrector", m.value(corrector), "0.1")
		equal(t, "the model calls", len(m.model.Requests()), 2)
		m.call(409, "POST", "/api/v1/approvals/"+first.ID+"/approve", `{"hash": "`+first.Hash+`"}`)

		contains(t, m.call(200, "GET", "/api/v1/runs/"+id+"/artifacts/metrics.json", ""), `"name": "tandem_tokens_total"`, `"unit": "tokens"`, `"value": 240`)
		scraped := m.call(200, "GET", "/metrics", "")
		contains(t, scraped, `tandem_runs_total{kind="task",state="done"} 1`, `tandem_tokens_total{model="m",project="optics"} 240`, "tandem_writes_total 1",
			`tandem_tool_calls_total{outcome="ok",tool="propose_plan"} 1`, `tandem_approval_wait_seconds_count{kind="response",state="approved"} 1`,
			`tandem_step_duration_seconds_count{name="write",step="action"} 1`)
		m.run(0, "audit", "verify")
	})
}

func TestATaskIsRejectedBeforeItRunsOrAfterOrSentBack(t *testing.T) {
	eachTeam(t, "", func(t *testing.T, m *team) {
		id := m.submit("p", "one", "")
		m.call(200, "POST", "/api/v1/approvals/"+m.waiting("task").ID+"/reject", `{}`)
		m.ends(id, run.Rejected)
		equal(t, "the model calls", len(m.model.Requests()), 0)

		id = m.submit("p", "two", "")
		m.approve("task")
		m.call(200, "POST", "/api/v1/approvals/"+m.waiting("response").ID+"/reject", `{"comment": "wrong"}`)
		equal(t, "a rejected reply", m.ends(id, run.Rejected).Reply, "")

		id = m.submit("p", "three", "")
		m.approve("task")
		m.run(0, "approvals", "reject", m.waiting("response").ID, "--revise", "--comment", "give units")
		m.approve("response")
		equal(t, "the send-backs", len(ask[[]gate.Entry](m.workspace, 0, "audit", "list", "--run", id, "--action", "approval.sent_back")), 1)
		equal(t, "the rejections", len(ask[[]gate.Entry](m.workspace, 0, "audit", "list", "--run", id, "--action", "approval.rejected")), 0)
		contains(t, m.ends(id, run.Done).Reply, "ada, has sent your response back: give units")
	})
}

func TestATaskGetsItsAgentsToolsAndEarlierRuns(t *testing.T) {
	eachTeam(t, "", func(t *testing.T, m *team) {
		scan := ask[run.Run](m.workspace, 0, "plans", "run", "scan.yaml", "--approve")
		m.call(422, "POST", "/api/v1/projects/p/tasks", `{"instructions": "x", "agent_type": "diagnostic"}`)
		id := m.submit("p", "trim nothing", `, "agent_type": "diagnostics", "context": ["`+scan.ID+`"]`)
		m.approve("task", "response")
		contains(t, m.ends(id, run.Done).Reply, `there is no tool \"propose_plan\"`)
		contains(t, m.model.Requests()[0].Last().Text, "scan-2.csv\n"+corrector+",SR01C-DI-EBPM-01:SA:X,time\n-1,")
	})
}

func TestAnUndecidedTaskExpires(t *testing.T) {
	eachTeam(t, "[approval]\ntimeout = 0.2\n", func(t *testing.T, m *team) {
		m.ends(m.submit("p", "wait", ""), run.Expired)
		equal(t, "the model calls", len(m.model.Requests()), 0)
	})
}

func TestEachBudgetHoldsATask(t *testing.T) {
	for _, table := range []string{"budget", "budget.projects.p", "budget.agents.device_search"} {
		for key, limit := range map[string]string{"daily_tokens": "10_000", "thread_tokens": "10_000", "daily_usd": "1", "thread_usd": "1"} {
			t.Run(table+"."+key, func(t *testing.T) {
				eachTeam(t, fmt.Sprintf("[%s]\n%s = %s\n", table, key, limit), func(t *testing.T, m *team) {
					const agent = `, "agent_type": "device_search"`
					id := m.submit("p", "costly work", agent)
					m.approve("task")
					m.call(200, "POST", "/api/v1/approvals/"+m.waiting("response").ID+"/reject", `{"comment": "again", "revise": true}`)
					contains(t, m.held(id), key)
					equal(t, "the model calls", len(m.model.Requests()), 1)
					m.start("runs", "watch", id).expect("Budget: ").expect(key).expect("Waiting")

					// The stop holds the project for a daily limit, and otherwise only the conversation.
					if next := m.submit("p", "more", agent); strings.HasPrefix(key, "daily") {
						contains(t, m.held(next), "model calls of project p are stopped")
					} else {
						m.approve("task", "response")
						m.ends(next, run.Done)
					}
				})
			})
		}
	}
}

func TestAManualStopEndsAModelStreamAndTheTaskGoesOnAfterTheRelease(t *testing.T) {
	eachTeam(t, "[server]\nworkers = 0\n", func(t *testing.T, m *team) {
		worker := m.start("worker", "--workers", "1")
		id := m.submit("p", "hang on", "")
		m.approve("task")
		m.model.Await(1)
		contains(t, m.call(200, "POST", "/api/v1/stop", `{"reason": "smoke"}`), `"unacknowledged":[]`)
		contains(t, m.held(id), "the emergency stop is on")
		late := m.submit("other", "anything", "")
		contains(t, m.held(late), "the emergency stop is on")
		equal(t, "the model calls", len(m.model.Requests()), 1)
		m.call(200, "DELETE", "/api/v1/stop", "")
		m.model.Await(2)
		m.run(0, "tasks", "cancel", id)
		m.approve("task", "response")
		m.ends(late, run.Done)
		equal(t, "who released it", ask[[]gate.Entry](m.workspace, 0, "audit", "list", "--action", "stop.released")[0].Operator, "grace")

		// With one slot, a task that waits for a person must not be holding it.
		m.submit("p", "first", "")
		m.approve("task")
		m.waiting("response")
		m.submit("p", "second", "")
		m.waiting("task")
		_ = worker.cmd.Process.Signal(syscall.SIGTERM)
		worker.exits(0)
	})
}

func TestAutomaticStopsHaltOnlyTheirOwnModelCalls(t *testing.T) {
	eachTeam(t, "[agent]\nerror_limit = 2\n", func(t *testing.T, m *team) {
		id := m.submit("p", "loop forever", "")
		m.approve("task")
		contains(t, m.held(id), "model calls of thread", "same call")
		calls := len(m.model.Requests())
		m.run(0, "release")
		contains(t, m.model.Await(calls+1).Last().Text, "Tandem stopped you", "same call")
		m.held(id)
		m.run(0, "tasks", "cancel", id)
		equal(t, "what a cancelled task waits for", m.ends(id, run.Cancelled).WaitsFor, nil)
		id = m.submit("p", "fail now", "")
		m.approve("task")
		m.ends(id, run.Failed)
		id = m.submit("p", "fail now", "")
		m.approve("task")
		m.held(id)
		contains(t, m.held(m.submit("p", "anything", "")), "failed in 2 runs in a row")
		id = m.submit("other", "trim it", "")
		m.approve("task", "plan", "response")
		m.ends(id, run.Done)
	})
}

func TestATaskIsCancelledInAnyState(t *testing.T) {
	eachTeam(t, "", func(t *testing.T, m *team) {
		for _, c := range []struct {
			instructions string
			reach        func()
		}{
			{"hang on", func() { m.approve("task"); m.model.Await(1) }},
			{"before", func() { m.waiting("task") }},
			{"trim it", func() { m.approve("task"); m.waiting("plan") }},
			{"after", func() { m.approve("task"); m.waiting("response") }},
			{"queued", func() {}},
		} {
			id := m.submit("p", c.instructions, "")
			c.reach()
			m.run(0, "tasks", "cancel", id)
			m.ends(id, run.Cancelled)
			equal(t, "the approvals left by "+c.instructions, strings.TrimSpace(m.call(200, "GET", "/api/v1/approvals", "")), "[]")
		}
		equal(t, "the corrector", m.value(corrector), "0")
	})
}

func TestAPausedTasksPlanHoldsUntilTheTaskIsResumed(t *testing.T) {
	eachTeam(t, "", func(t *testing.T, m *team) {
		id := m.submit("p", "trim it", "")
		m.run(0, "runs", "pause", id)
		m.approve("task", "plan")
		until(t, "the plan pauses", func() bool { return m.latest().State == run.Paused })
		equal(t, "the corrector", m.value(corrector), "0")
		m.run(0, "runs", "resume", id)
		m.waiting("response")
		equal(t, "the corrector", m.value(corrector), "0.1")
	})
}

func TestAKilledWorkersTaskIsFinishedByAnother(t *testing.T) {
	eachTeam(t, "[server]\nworkers = 0\n", func(t *testing.T, m *team) {
		worker := m.start("worker", "--workers", "1")
		id := m.submit("p", "hang on", "")
		m.approve("task")
		m.model.Await(1)
		_ = worker.cmd.Process.Kill()
		m.start("worker", "--workers", "1")
		equal(t, "the messages of the second try", len(m.model.Await(2).Messages), 1)
		m.run(0, "tasks", "cancel", id)
		if spent := m.spent(); spent < 2*2500 {
			t.Errorf("two cut-off calls left the spend at %v", spent)
		}
	})
}

func TestADetachedPlanRunsOnTheServer(t *testing.T) {
	eachTeam(t, "", func(t *testing.T, m *team) {
		queued := ask[run.Run](m.workspace, 0, "plans", "run", "scan.yaml", "--detach")
		m.approve("plan")
		contains(t, strings.Join(m.ends(queued.ID, run.Done).Artifacts, " "), "scan-2.csv")
	})
}
