package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"tandem/internal/access"
	"tandem/internal/agent"
	"tandem/internal/app"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/history"
	"tandem/internal/machine/logbook"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/store/storetest"
)

type connect func(name string, role access.Role) ops.Service

// everywhere runs a test on a workspace's own sessions and through a server, on both stores.
func everywhere(t *testing.T, settings string, test func(t *testing.T, l *lab, as connect)) {
	storetest.Each(t, func(t *testing.T, address string) {
		l := newLab(t, address, settings)
		test(t, l, func(name string, role access.Role) ops.Service { return l.user(name, role).Service })
	})
	t.Run("session", func(t *testing.T) {
		l := newLab(t, "", settings)
		test(t, l, func(name string, role access.Role) ops.Service {
			return ops.As(l.app, must(l.keys.Identify(l.ctx, l.user(name, role).token.Secret)))
		})
	})
}

// decided follows a run, and answers its approvals.
func decided(l *lab, s ops.Service, r run.Run, decide func(gate.Approval)) (ended run.Run, seqs []int64) {
	ended = must(s.Follow(l.ctx, r.ID, func(e run.Event) error {
		if seqs = append(seqs, e.Seq); e.Type == gate.EventApproval+gate.Pending {
			decide(run.DataOf[gate.Approval](e))
		}
		return nil
	}))
	return ended, seqs
}

func (l *lab) seqs(root string) (seqs []int64) {
	for _, e := range must(run.Events(l.app.DB.Read(l.ctx), run.EventFilter{Root: root})) {
		seqs = append(seqs, e.Seq)
	}
	return seqs
}

func asJSON(value any) string { return string(must(json.Marshal(value))) }

func TestAPlanIsEditedApprovedFollowedAndUndone(t *testing.T) {
	everywhere(t, "", func(t *testing.T, l *lab, as connect) {
		s, ctx, began := as("ada", access.Operator), l.ctx, time.Now()
		both := parse(scanPlan)
		both.Actions = append(both.Actions, parse(writePlan).Actions...)
		r, seqs := decided(l, s, must(s.RunPlan(ctx, both, app.Start{Project: "optics"})), func(ap gate.Approval) {
			equal(t, "the setpoint before approval", l.setpoint(), 0)
			equal(t, "the status's approval", must(s.Status(ctx)).Approvals[0].ID, ap.ID)
			edit := gate.Edit{Set: map[string]any{"2.value": 0.25}}
			contains(t, string(must(s.Preview(ctx, ap.ID, edit)).Payload), "0.25")
			is(t, failure(s.Decide(ctx, ap.ID, gate.Decision{Approve: true, Hash: "old"})), gate.Stale)
			if failure(s.Decide(ctx, ap.ID, gate.Decision{Approve: true, Edit: gate.Edit{Only: []int{}}})) == nil {
				t.Fatal("choosing no action approved the plan")
			}
			must(s.Decide(ctx, ap.ID, gate.Decision{Approve: true, Hash: ap.Hash, Edit: edit, Comment: "gently"}))
			is(t, failure(s.Decide(ctx, ap.ID, gate.Decision{})), gate.Decided)
			equal(t, "the comment", must(s.Approval(ctx, ap.ID)).Comment, "gently")
		})
		equal(t, "the run", fmt.Sprint(r.State, " ", r.Operator, " ", r.Project), "done ada optics")
		equal(t, "the events", fmt.Sprint(seqs), fmt.Sprint(l.seqs(r.ID)))
		equal(t, "the setpoint", l.setpoint(), 0.25)
		file := must(s.Artifact(ctx, r.ID, "scan-1.csv"))
		defer file.Close()
		equal(t, "the scan's lines", strings.Count(string(must(io.ReadAll(file))), "\n"), 4)
		equal(t, "the reported plan", len(must(s.Report(ctx, began)).Plans), 1)

		undo, _ := decided(l, s, must(s.Undo(ctx, r.ID, app.Start{Approve: true})), nil)
		equal(t, "the undo", undo.State, run.Done)
		equal(t, "the setpoint", l.setpoint(), 0)
		equal(t, "the runs with that subject", must(s.Runs(ctx, run.Filter{Subject: r.ID, Since: began}))[0].ID, undo.ID)
		equal(t, "the approvals", len(must(s.Approvals(ctx, gate.ApprovalFilter{All: true}))), 2)
		approved := must(s.Audit(ctx, gate.AuditFilter{Action: "approval.approved", Oldest: true}))[0]
		contains(t, approved.Operator+" "+approved.Login, "ada token k")
		must(s.VerifyAudit(ctx, approved.Hash))
	})
}

func TestAStoppedPlanKeepsItsLocksUntilAPersonDecides(t *testing.T) {
	everywhere(t, "", func(t *testing.T, l *lab, as connect) {
		s, ctx := as("ada", access.Operator), l.ctx
		r := must(s.RunPlan(ctx, parse(slowPlan), app.Start{Approve: true, Detach: true}))
		l.until(func(store.Reader) bool { return l.setpoint() == 0.5 })
		equal(t, "the request", must(s.Control(ctx, r.ID, run.Pause)).Request, run.Pause)
		equal(t, "the request", must(s.Control(ctx, r.ID, run.Carry)).Request, run.Carry)
		report := must(as("vic", access.Viewer).Stop(ctx, "smoke"))
		equal(t, "the stop", report.Operator+": "+report.Reason, "vic: smoke")
		equal(t, "the state", l.ended(r.ID).State, run.Stopped)
		equal(t, "the locks", len(must(s.Status(ctx)).Locks), 1)
		is(t, failure(s.Release(ctx, "s0")), gate.NoStop)
		equal(t, "the released stop", must(s.Release(ctx, ""))[0].ID, report.ID)
		rest := must(s.Continue(ctx, r.ID, app.Start{Detach: true}))
		must(s.Decide(ctx, l.pending(rest.ID).ID, gate.Decision{Comment: "no"}))
		contains(t, l.ended(rest.ID).Error.Message, "rejected by ada: no")
		must(s.Keep(ctx, r.ID))
		equal(t, "the locks", len(must(s.Status(ctx)).Locks), 0)
		equal(t, "the setpoint", l.setpoint(), 0.5)
	})
}

func TestAConversationIsKeptUnderAnyID(t *testing.T) {
	everywhere(t, "", func(t *testing.T, l *lab, as connect) {
		s := as("ada", access.Agent)
		for _, id := range []string{"a/b?c#d é%2F", ".."} {
			turn := agent.Turn{Message: "read " + corrector, Thread: id}
			r, _ := decided(l, s, must(s.Send(l.ctx, turn, app.Start{Key: id})), nil)
			contains(t, r.Reply, corrector+" = 0 A")
			equal(t, "the repeated request's run", must(s.Send(l.ctx, turn, app.Start{Key: id})).ID, r.ID)
			is(t, failure(s.Send(l.ctx, agent.Turn{Message: "other"}, app.Start{Key: id})), run.KeyReused)
			equal(t, "the messages", len(must(s.Thread(l.ctx, id)).Messages), 4)
		}
		equal(t, "the threads", len(must(s.Threads(l.ctx))), 2)
	})
}

func TestConversationsAreListedByPersonSearchedAndPaged(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		l := newLab(t, address, "")
		ada, bo := l.user("ada", access.Operator), l.user("bo", access.Operator)
		say := func(who user, thread, message string) {
			l.ended(decode[run.Run](who.do("POST /api/v1/messages", `{"thread_id": "`+thread+`", "message": "`+message+`"}`).body).ID)
		}
		say(ada, "a", "find Ångström 100%")
		say(bo, "b", "read "+corrector)
		say(ada, "c", "find vacuum")
		say(bo, "a", "find shutter")
		list := func(query string) (ids string, last agent.Thread) {
			for _, last = range decode[[]agent.Thread](ada.do("GET /api/v1/threads?"+query, "").body) {
				ids += last.ID
			}
			return ids, last
		}
		for query, want := range map[string]string{
			"": "acb", "operator=ADA": "ac", "operator=bo": "ab", "q=%C3%A5ngstr%C3%B6m+SHUTTER": "a", "q=100%25&operator=bo": "a",
			"q=find&limit=1": "a", "q=vacuum+shutter": "", "q=%3D+0+A&operator=bo&before=4": "b", "q=NO_ALARM": "",
		} {
			got, _ := list(query)
			equal(t, "the conversations for "+query, got, want)
		}
		_, last := list("limit=2")
		rest, _ := list(fmt.Sprint("before=", last.Seq))
		equal(t, "the next page", rest, "b")
	})
}

func TestAServerGivesTheAnswersAndFaultsOfItsWorkspace(t *testing.T) {
	t.Parallel()
	archiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sample := `{"secs": 1700000100, "nanos": 0, "val": 1.5, "severity": 0, "status": 0}`
		if strings.Contains(r.URL.Path, "AtTime") {
			fmt.Fprintf(w, `{%q: %s}`, corrector, sample)
		} else {
			fmt.Fprintf(w, `[{"meta": {"name": %q, "EGU": "A"}, "data": [%s]}]`, corrector, sample)
		}
	}))
	defer archiver.Close()
	l := newLab(t, "", fmt.Sprintf("archiver.url = %q", archiver.URL))
	far, ctx, then := l.user("host", access.Admin), l.ctx, time.Unix(1700000000, 0).UTC()
	pair := func(value any, err error) any {
		if err != nil {
			return fault.From(err)
		}
		return value
	}
	type S = ops.Service
	for _, c := range []struct {
		holds string
		ask   func(S) any
	}{
		{`"Off"`, func(s S) any { return must(s.Get(ctx, []string{"SR-CS-FOFB-01:MODE"}))[0].Value }},
		{`"code":`, func(s S) any { return must(s.Get(ctx, []string{"NOPE"}))[0].Err }},
		{`"usage"`, func(s S) any { return pair(s.Get(ctx, nil)) }},
		{`"number"`, func(s S) any { return pair(s.Describe(ctx, []string{corrector, "NOPE"})) }},
		{`"hits"`, func(s S) any { return pair(s.Find(ctx, app.Search{Text: "beam current", Limit: 3})) }},
		{`"families"`, func(s S) any { return pair(s.Find(ctx, app.Search{Text: "corrector", Families: true})) }},
		{`"branches"`, func(s S) any { return pair(s.Find(ctx, app.Search{Browse: true})) }},
		{`"max":5`, func(s S) any { return pair(s.Limits(ctx, corrector)) }},
		{`"writable":false`, func(s S) any { return pair(s.Limits(ctx, "NOPE")) }},
		{corrector, func(s S) any { return pair(s.Writable(ctx, nil)) }},
		{`1.5`, func(s S) any {
			return pair(s.History(ctx, history.Span{Channels: []string{corrector}, From: then, To: then.Add(time.Hour)}))
		}},
		{`1.5`, func(s S) any { return pair(s.Archived(ctx, []string{corrector}, then.Add(time.Hour))) }},
		{`"targets"`, func(s S) any { return pair(s.CheckPlan(ctx, parse(scanPlan))) }},
		{`above its limit`, func(s S) any { return pair(s.CheckPlan(ctx, parse(strings.Replace(writePlan, "0.5", "7", 1)))) }},
		{`propose_plan`, func(s S) any { return pair(s.Prompt(ctx)) }},
		{`"operator":"host"`, func(s S) any { return pair(s.Status(ctx)) }},
		{`run.not_found`, func(s S) any { return pair(s.Run(ctx, "../stop")) }},
		{`run.not_found`, func(s S) any { return pair(s.Follow(ctx, "r0", nil)) }},
		{`run.not_found`, func(s S) any { return pair(s.PostToLogbook(ctx, logbook.Request{Run: "r0"}, app.Start{})) }},
		{`run.no_artifact`, func(s S) any { return pair(s.Artifact(ctx, "r0", "../../tandem.toml")) }},
		{`approval.not_found`, func(s S) any { return pair(s.Decide(ctx, "a0", gate.Decision{Approve: true})) }},
		{`thread.not_found`, func(s S) any { return pair(s.Thread(ctx, "t0")) }},
		{`audit.tampered`, func(s S) any { return pair(s.VerifyAudit(ctx, "ab")) }},
		{`model.unknown`, func(s S) any { return pair(s.Send(ctx, agent.Turn{Message: "hi", Model: "x"}, app.Start{})) }},
	} {
		here := asJSON(c.ask(l.host()))
		contains(t, here, c.holds)
		equal(t, "the server's answer", asJSON(c.ask(far.Service)), here)
	}
}

func TestListsArePagedAndReadWhole(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		l := newLab(t, address, "")
		is(t, l.app.DB.Write(l.ctx, func(tx *store.Tx) (err error) {
			for range 1005 {
				err = errors.Join(err, gate.Audit(tx, run.Tandem, "test.entry", "", "", nil))
			}
			return err
		}), nil)
		u := l.user("vic", access.Viewer)
		for _, f := range []gate.AuditFilter{{}, {Oldest: true}, {Limit: 1002}, {Limit: 7, Before: 500}, {Oldest: true, After: 990}} {
			f.Action = "test"
			equal(t, "the entries", asJSON(must(u.Audit(l.ctx, f))), asJSON(must(l.host().Audit(l.ctx, f))))
		}
		var seqs []int64
		for next := "/api/v1/audit?action=test&limit=335"; next != ""; {
			page := u.do("GET "+next, "")
			for _, e := range decode[[]gate.Entry](page.body) {
				seqs = append(seqs, e.Seq)
			}
			equal(t, "the page's status", page.status, 200)
			next, _, _ = strings.Cut(strings.TrimPrefix(page.header.Get("Link"), "<"), ">")
		}
		equal(t, "the entries, and the distinct ones", fmt.Sprint(len(seqs), len(slices.Compact(seqs))), "1005 1005")
		equal(t, "a page past the limit", u.do("GET /api/v1/audit?limit=1001", "").code(), ops.BadRequest.Name)
		equal(t, "an empty list", u.do("GET /api/v1/runs", "").body, "[]\n")
	})
}

func TestRolesHoldEverywhere(t *testing.T) {
	everywhere(t, "", func(t *testing.T, l *lab, as connect) {
		viewer, bot, ada, ctx := as("vic", access.Viewer), as("bot", access.Agent), as("ada", access.Operator), l.ctx
		later, ahead := app.Start{Detach: true}, app.Start{Detach: true, Approve: true}
		own, theirs := must(bot.RunPlan(ctx, parse(writePlan), later)), must(ada.Send(ctx, agent.Turn{Message: "set " + corrector + " to 1"}, later))
		ap := l.pending(own.ID)
		must(bot.Control(ctx, own.ID, run.Pause))
		must(bot.Control(ctx, own.ID, run.Carry))
		must(ada.Control(ctx, own.ID, run.Pause))
		must(bot.Control(ctx, own.ID, run.Pause))
		for _, err := range []error{
			failure(viewer.RunPlan(ctx, parse(writePlan), later)), failure(viewer.Send(ctx, agent.Turn{Message: "hi"}, later)),
			failure(viewer.Undo(ctx, own.ID, later)), failure(viewer.Continue(ctx, own.ID, later)), failure(viewer.Control(ctx, own.ID, run.Cancel)),
			failure(viewer.PostToLogbook(ctx, logbook.Request{Run: own.ID}, later)),
			failure(bot.RunPlan(ctx, parse(writePlan), ahead)), failure(bot.Undo(ctx, own.ID, ahead)), failure(bot.Continue(ctx, own.ID, ahead)),
			failure(bot.Decide(ctx, ap.ID, gate.Decision{Approve: true})), failure(bot.Decide(ctx, ap.ID, gate.Decision{})),
			failure(bot.Release(ctx, "")), failure(bot.Keep(ctx, own.ID)), failure(bot.Control(ctx, theirs.ID, run.Cancel)),
			failure(bot.Control(ctx, own.ID, run.Carry)), failure(bot.Send(ctx, agent.Turn{Message: "hi", Thread: theirs.Thread}, later)),
			failure(as("ada", access.Agent).Control(ctx, theirs.ID, run.Cancel)),
			failure(ada.CreateToken(ctx, access.NewToken{Name: "ada", Role: access.Admin})), failure(ada.Tokens(ctx, access.TokenFilter{})), failure(ada.Revoke(ctx, "bot")),
		} {
			is(t, err, access.Forbidden)
		}
		equal(t, "the agent's own run", must(bot.Control(ctx, own.ID, run.Cancel)).State, run.Cancelled)
		equal(t, "the setpoint", l.setpoint(), 0)
	})
}

func TestNobodyIsTheirOwnSecondPerson(t *testing.T) {
	everywhere(t, "approval.second_person = true", func(t *testing.T, l *lab, as connect) {
		ada, grace, ctx, yes := as("ada", access.Admin), as("grace", access.Operator), l.ctx, gate.Decision{Approve: true}
		is(t, l.ended(must(ada.RunPlan(ctx, parse(writePlan), app.Start{Approve: true, Detach: true})).ID).Error, gate.SecondPerson)
		r := must(ada.RunPlan(ctx, parse(writePlan), app.Start{Detach: true}))
		ap := l.pending(r.ID)
		for _, s := range []ops.Service{ada, as("ADA", access.Operator), l.host()} {
			is(t, failure(s.Decide(ctx, ap.ID, yes)), gate.SecondPerson)
		}
		for _, role := range []access.Role{access.Agent, access.Operator, access.Admin} {
			is(t, failure(ada.CreateToken(ctx, access.NewToken{Name: "puppet", Role: role})), gate.SecondPerson)
		}
		equal(t, "the audited attempts", len(l.audited("token.refused")), 3)
		must(ada.CreateToken(ctx, access.NewToken{Name: "ada", Role: access.Agent}))
		must(ada.CreateToken(ctx, access.NewToken{Name: "wall display", Role: access.Viewer}))

		equal(t, "an edit", must(grace.Decide(ctx, ap.ID, gate.Decision{Approve: true, Edit: gate.Edit{Set: map[string]any{"1.value": 0.25}}})).State, gate.Pending)
		is(t, failure(grace.Decide(ctx, ap.ID, yes)), gate.SecondPerson)
		equal(t, "the setpoint", l.setpoint(), 0)
		lise := as("lise", access.Operator)
		is(t, failure(lise.Decide(ctx, ap.ID, yes)), gate.Unseen)
		is(t, failure(lise.Decide(ctx, ap.ID, gate.Decision{Approve: true, Hash: ap.Hash})), gate.Stale)
		equal(t, "the setpoint", l.setpoint(), 0)
		must(lise.Decide(ctx, ap.ID, gate.Decision{Approve: true, Hash: must(lise.Approval(ctx, ap.ID)).Hash}))
		equal(t, "the state", l.ended(r.ID).State, run.Done)
		equal(t, "the setpoint", l.setpoint(), 0.25)
	})
}

func TestTokensAreHashedRevocableAndAudited(t *testing.T) {
	everywhere(t, "", func(t *testing.T, l *lab, as connect) {
		admin, ctx := as("ada", access.Admin), l.ctx
		create := func(name string, seconds float64) access.Issued {
			return must(admin.CreateToken(ctx, access.NewToken{Name: name, Role: access.Operator, Seconds: seconds}))
		}
		status := func(token access.Issued) int {
			return l.stranger("GET /api/v1/me", "", "Authorization", "bearer "+token.Secret).status
		}
		first, second, third, brief := create("José", 0), create("José", 3600), create("José", 0), create("brief", 0.001)
		stored := must(store.Column[string](l.app.DB.Read(ctx), `SELECT id || hash || name FROM tokens`))
		if strings.Contains(asJSON(stored)+asJSON(l.audited(""))+asJSON(must(admin.Tokens(ctx, access.TokenFilter{All: true}))), first.Secret[len(access.Prefix):]) {
			t.Error("a secret was kept")
		}
		equal(t, "those revoked by id", len(must(admin.Revoke(ctx, first.ID))), 1)
		equal(t, "the statuses", fmt.Sprint(status(first), status(second)), "401 200")
		equal(t, "those revoked by name", len(must(admin.Revoke(ctx, "josé"))), 2)
		l.until(func(store.Reader) bool { return !brief.Live() })
		equal(t, "the statuses", fmt.Sprint(status(second), status(third), status(brief)), "401 401 401")
		equal(t, "a revoked token's stop", l.stranger("POST /api/v1/stop", "", "Authorization", "Bearer "+third.Secret).status, 401)
		is(t, failure(admin.Revoke(ctx, "josé")), access.NoToken)
		equal(t, "the audited revocations", len(l.audited("token.revoked")), 3)
		equal(t, "the newest token in force", must(admin.Tokens(ctx, access.TokenFilter{Limit: 1}))[0].Name, "ada")
		for _, name := range []string{"ada ", "a\u200bda", "a\nb", "Tandem", "policy"} {
			is(t, failure(admin.CreateToken(ctx, access.NewToken{Name: name, Role: access.Viewer})), fault.Usage)
		}
	})
}
