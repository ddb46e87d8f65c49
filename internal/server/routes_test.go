package server

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/gate"
	"tandem/internal/llm/llmtest"
	"tandem/internal/machine/action"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/store/storetest"
	"tandem/internal/task"
	"tandem/internal/testenv"
)

func (u user) send(key string) Sent {
	return decode[Sent](u.do("POST /api/send", `{"message": "go"}`, "Idempotency-Key", key).body)
}

func TestSendIsBlockedUntilAPersonApprovesItsPlan(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		model := llmtest.Start(t, llmtest.Say("I will scan.").AndCall("propose_plan", scanPlan), llmtest.Say("Scanned."))
		l := newLab(t, address, scripted(model))
		bot := l.user("bot", access.Agent)
		blocked := bot.send("k")
		equal(t, "the answer", fmt.Sprint(blocked.OK, " ", blocked.Status, " ", blocked.Reply), "false BLOCKED I will scan.")
		equal(t, "the repeated answer's approval", bot.send("k").Approval, blocked.Approval)

		l = l.restart()
		ada := l.user("ada", access.Operator)
		ap := must(ada.Approval(l.ctx, blocked.Approval))
		equal(t, "an approval without its hash", ada.do("POST /api/v1/approvals/"+ap.ID+"/approve", `{}`).status, 422)
		equal(t, "a misspelt subset", ada.do("POST /api/v1/approvals/"+ap.ID+"/approve", `{"hash": "`+ap.Hash+`", "onl": [1]}`).status, 422)
		equal(t, "a null subset", ada.do("POST /api/v1/approvals/"+ap.ID+"/approve", `{"hash": "`+ap.Hash+`", "only": null}`).status, 422)
		for _, status := range []int{200, 409} {
			equal(t, "the approval", ada.do("POST /api/v1/approvals/"+ap.ID+"/approve", `{"hash": "`+ap.Hash+`"}`).status, status)
		}
		done := bot.send("k")
		equal(t, "the answer", fmt.Sprint(done.OK, " ", done.Status, " ", done.Reply, " ", done.Run), "true SUCCESS Scanned. "+blocked.Run)
		contains(t, asJSON(done.Artifacts), "runs/"+ap.Run+"/scan-1.csv")
		equal(t, "the blocks", asJSON(done.Blocks), asJSON(l.ended(ap.Run).Blocks))
		m := done.Metrics
		equal(t, "the metrics", fmt.Sprintf("%d %d %d %.4f", m.ModelCalls, m.ToolCalls, m.Tokens, m.USD), "2 1 240 0.0006")
	})
}

func TestSendTellsFailureFromPartialSuccess(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settings, want string
		steps          []llmtest.Step
	}{
		"the model fails":       {"", "FAILURE true", []llmtest.Step{llmtest.Fail(400, "")}},
		"its plan is refused":   {"", "PARTIAL true", []llmtest.Step{llmtest.Call("propose_plan", strings.Replace(writePlan, "0.5", "7", 1)), llmtest.Say("No.")}},
		"it fails after a plan": {`policy.write = "allow"`, "PARTIAL true", []llmtest.Step{llmtest.Call("propose_plan", writePlan), llmtest.Fail(400, "")}},
		"it takes too long":     {`server.send_timeout = "50ms"`, "PARTIAL false", []llmtest.Step{llmtest.Hang("Hm", nil)}},
	} {
		t.Run(name, func(t *testing.T) {
			sent := newLab(t, "", scripted(llmtest.Start(t, c.steps...))+c.settings).user("bot", access.Agent).send("")
			equal(t, "the status, and having an error", fmt.Sprint(sent.Status, " ", sent.Error != nil), c.want)
			equal(t, "ok", sent.OK, false)
		})
	}
}

func TestABudgetIsSetByAnAdminAndShowsItsUse(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		l := newLab(t, address, scripted(llmtest.Start(t, llmtest.Say("Hello."))))
		admin := l.user("ada", access.Admin)
		equal(t, "an operator's change", l.user("grace", access.Operator).do("PUT /api/v1/budgets/default", `{}`).status, 403)
		equal(t, "a misspelt limit", admin.do("PUT /api/v1/budgets/default", `{"daily_token": 1}`).status, 422)
		thread := admin.send("").Thread
		equal(t, "the limit", *decode[ops.Budget](admin.do("PUT /api/v1/budgets/default", `{"daily_tokens": 500}`).body).DailyTokens, 500)
		contains(t, admin.do("GET /api/v1/budgets/default?thread_id="+thread, "").body,
			`"name":"default","key":"daily_tokens","limit":500,"used":120`, `"name":"default","key":"thread_tokens","used":120`)
		read := admin.do("GET /api/v1/budgets/default", "").body
		equal(t, "the budget, put back as it was read", admin.do("PUT /api/v1/budgets/default", read).body, read)
		equal(t, "a message past it", admin.send("").Status, "FAILURE")
		equal(t, "who set it", l.audited("budget.set")[0].Operator, "ada")
	})
}

func TestAPlanIsReadAsPeopleWriteIt(t *testing.T) {
	t.Parallel()
	u := newLab(t, "", "").user("ada", access.Operator)
	yaml := "\ufeffactions:\r\n- {type: WRITE, channel: \"" + corrector + "\", value: 0.5}\r\n"
	first := u.do("POST /api/v1/plans?approve=true", yaml, "Content-Type", "application/yaml", "Idempotency-Key", "k")
	r := decode[run.Run](first.body)
	equal(t, "the answer", fmt.Sprint(first.status, first.header.Get("Location")), "202/api/v1/runs/"+r.ID)
	equal(t, "the state", u.ended(r.ID).State, run.Done)
	equal(t, "the repeated request's run", decode[run.Run](u.do("POST /api/v1/plans?approve=true", yaml, "Idempotency-Key", "k").body).ID, r.ID)
	equal(t, "another plan with that key", u.do("POST /api/v1/plans", scanPlan, "Idempotency-Key", "k").status, 409)
	contains(t, u.do("POST /api/v1/plans", `{"actions": [{"type": "write", "chanel": "X"}]}`).body, action.Malformed.Name, `did you mean`, `"status":422`, `"hint":"Correct`)
	equal(t, "the runs", len(must(u.Runs(u.ctx, run.Filter{}))), 1)

	document := u.do("GET /openapi.json", "").body
	contains(t, document, `"value":{}`, `"x-extensible-enum":["read","write","wait","scan"`)
	for _, example := range u.api.OpenAPI().Paths["/api/v1/plans"].Post.RequestBody.Content["application/json"].Examples {
		equal(t, "the example "+example.Summary, u.do("POST /api/v1/plans/check", asJSON(example.Value)).status, 200)
	}
}

func TestAnArtifactCannotRunAsAPage(t *testing.T) {
	t.Parallel()
	u := newLab(t, "", "").user("ada", access.Operator)
	r := u.ended(must(u.RunPlan(u.ctx, parse(writePlan), app.Start{Approve: true})).ID)
	for _, name := range []string{"page.html", "plot.svg"} {
		is(t, u.app.DB.Write(u.ctx, func(tx *store.Tx) error { return u.app.Runs.Put(tx, r.ID, name, []byte("<script>1</script>")) }), nil)
		got := u.do("GET /api/v1/runs/"+r.ID+"/artifacts/"+name, "")
		contains(t, got.body+fmt.Sprint(got.header), "<script>1</script>", "application/octet-stream", "attachment; filename="+name, "nosniff", "sandbox")
		contains(t, u.do("GET /api/v1/runs/"+r.ID+"/artifacts", "").body, `"`+name+`"`)
	}
}

func TestAChangeToTheLimitsIsAuditedUnasked(t *testing.T) {
	t.Parallel()
	l := newLab(t, "", "")
	l.until(func(store.Reader) bool { return len(l.audited("limits.loaded")) > 0 })
	testenv.WriteFiles(t, l.app.Config.Dir, map[string]string{"safety_limits.toml": strings.Replace(sim.Limits(), "max = 5\n", "max = 55\n", 1)})
	l.until(func(store.Reader) bool { return strings.Contains(asJSON(l.audited("limits.changed")), `"max":55`) })
}

func TestTheWebhookAnnouncesEachPendingApprovalThroughAFailureAndARestart(t *testing.T) {
	t.Setenv("TEST_HOOK_SECRET", "key")
	heard := make(chan announcement, 10)
	var posts atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, mac := must(io.ReadAll(r.Body)), hmac.New(sha256.New, []byte("key"))
		mac.Write(body)
		equal(t, "the signature", r.Header.Get("X-Tandem-Signature"), fmt.Sprintf("sha256=%x", mac.Sum(nil)))
		if posts.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		heard <- decode[announcement](string(body))
	}))
	defer receiver.Close()
	for _, address := range []string{storetest.SQLite(t), storetest.Postgres(t)} {
		l := newLab(t, address, fmt.Sprintf(`server.webhook = {url = %q, secret_env = "TEST_HOOK_SECRET"}`, receiver.URL))
		for range 2 {
			l.ended(must(l.host().RunPlan(l.ctx, parse(scanPlan), app.Start{Approve: true, Detach: true})).ID)
			ap := l.pending(must(l.host().RunPlan(l.ctx, parse(strings.Replace(writePlan, "Trim", "<!everyone>", 1)), app.Start{Detach: true})).ID)
			select {
			case a := <-heard:
				equal(t, "the approval", a.Approval.ID+a.Approval.Hash+a.Approval.State, ap.ID+ap.Hash+gate.Pending)
				equal(t, "a user's words in the text", strings.Contains(a.Text, "everyone"), false)
				l.until(func(from store.Reader) bool {
					return must(store.Scalar[int64](from, `SELECT seq FROM webhook_cursor`)) == a.Seq
				})
			case <-l.ctx.Done():
				t.Fatal("nothing was announced")
			}
			l = l.restart()
		}
		l.halt()
	}
}

func TestHealthCountsMoreApprovalsThanAStatusLists(t *testing.T) {
	t.Parallel()
	const asked = 101
	l := newLab(t, "", scripted(llmtest.Start(t)))
	for range asked {
		must(l.host().SubmitTask(l.ctx, task.Request{Instructions: "wait"}, app.Start{Detach: true}))
	}
	l.until(func(from store.Reader) bool { return must(gate.CountPending(from)) == asked })
	equal(t, "the pending approvals", must(l.app.System(l.ctx, []string{"health"})).Health.PendingApprovals, asked)
}
