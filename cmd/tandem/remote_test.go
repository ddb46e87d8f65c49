//go:build unix

package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"tandem/internal/gate"
	"tandem/internal/incident"
	"tandem/internal/run"
	"tandem/internal/store/storetest"
	"tandem/internal/testenv"
)

func TestTheChatAndTheCommandsWorkThroughAServer(t *testing.T) {
	w, machine := ring(t, "")
	server, url := w.serving()
	contains(t, server.out.String(), url+"/login?code=")
	grace := w.afar(url, "grace", "admin")
	chat := grace.terminal().expect("› ").press("set COR:SETI to 1\r").expect("Approve?")
	chat.press("y\r").expect("› ").press("/quit\r").exits(0)
	equal(t, "the corrector", machine.Get("COR:SETI"), "1")

	r := ask[run.Run](grace, 0, "plans", "run", "plan.json", "--approve")
	equal(t, "the operator, whatever TANDEM_OPERATOR says", r.Operator, "grace")
	equal(t, "the table", grace.run(0, "runs", "artifact", r.ID, "scan-4.csv"), w.read("runs/"+r.ID+"/scan-4.csv"))
	grace.run(0, "snapshots", "save", "now.csv", "Q1:SETI")
	grace.run(0, "undo", r.ID, "--approve")
	contains(t, grace.run(0, "get", "Q1:SETI"), "70")
	grace.run(0, "snapshots", "restore", "now.csv", "--approve")
	equal(t, "the quadrupole", machine.Get("Q1:SETI"), "70.5")
	for _, command := range []string{"status", "limits show Q1:SETI", "plans check plan.json", "runs list", "threads", "audit verify", "audit export --format csv", "report", "approvals list"} {
		equal(t, "some output from "+command, grace.run(0, strings.Fields(command)...) != "", true)
	}

	bot := grace.token("bot", "agent")
	grace.run(3, "plans", "run", "plan.json", "--approve", "--token", bot)
	grace.run(0, "stop", "--token", bot)
	grace.run(3, "release", "--token", bot)
	grace.run(0, "tokens", "revoke", "bot")
	contains(t, grace.run(3, "status", "--token", bot, "--json"), "revoked")
	grace.run(0, "release")

	_ = server.cmd.Process.Signal(syscall.SIGTERM)
	server.exits(0)
	contains(t, grace.run(1, "stop", "--json"), "NOT CONFIRMED")
	w.with("TANDEM_SERVER="+url).run(3, "stop") // and it does not stop the folder instead
	contains(t, w.with("TANDEM_SERVER="+url).run(0, "status", "--dir", ".", "--json"), `"stopped":false`)
}

func TestATokenNamesTheSecondPersonAtAWorkspace(t *testing.T) {
	w, machine := ring(t, "approval.second_person = true")
	as := func(name, role string) *workspace { return w.with("TANDEM_TOKEN=" + w.token(name, role)) }
	lise := as("lise", "operator")
	asker := lise.start("plans", "run", "plan.json")
	id := w.pending().ID
	for _, refused := range []*workspace{w, lise, as("bot", "agent"), w.with("TANDEM_TOKEN=tdm_guess")} {
		refused.run(3, "approvals", "approve", id)
	}
	as("max", "admin").run(3, "tokens", "create", "puppet", "--role", "operator")
	equal(t, "the decider", ask[gate.Approval](as("grace", "operator"), 0, "approvals", "approve", id).DecidedBy, "grace")
	asker.exits(0)
	equal(t, "the quadrupole", machine.Get("Q1:SETI"), "70.5")
	w.with("TANDEM_TOKEN=tdm_guess").run(0, "stop")
}

func TestAWorkerExecutesWhatAServerQueuesAndLetsGoOnSIGTERM(t *testing.T) {
	w, machine := ring(t, "")
	w = w.with("TANDEM_STORE_URL=" + storetest.Postgres(t))
	_, url := w.serving("--workers", "0")
	grace := w.afar(url, "grace", "operator")
	elsewhere := &workspace{t: t, dir: t.TempDir(), env: w.env}
	elsewhere.write("tandem.toml", w.read("tandem.toml"))
	elsewhere.write("safety_limits.toml", strings.Replace(w.read("safety_limits.toml"), "100", "200", 1))

	queued := ask[run.Run](grace, 0, "plans", "run", "plan.json", "--approve", "--detach")
	equal(t, "the state with no worker", grace.latest().State, run.Queued)
	worker := elsewhere.start("worker")
	contains(t, ask[run.Run](grace, 3, "runs", "watch", queued.ID).Error.Message, "limits differ")
	elsewhere.write("safety_limits.toml", w.read("safety_limits.toml"))
	r := ask[run.Run](grace, 0, "plans", "run", "plan.json", "--approve")
	equal(t, "the worker's table", grace.run(0, "runs", "artifact", r.ID, "scan-4.csv"), elsewhere.read("runs/"+r.ID+"/scan-4.csv"))

	scan := grace.start("plans", "run", "long.yaml", "--approve", "--json")
	until(t, "a write", func() bool { return machine.Get("COR:SETI") != "0.25" })
	_ = worker.cmd.Process.Signal(syscall.SIGTERM)
	worker.exits(0)
	equal(t, "the state", decode[run.Run](t, scan.exits(4)).State, run.Cancelled)
	equal(t, "the corrector", machine.Get("COR:SETI"), "0.25")
}

func TestTheHostsCommandsWorkThroughAServer(t *testing.T) {
	w := demo(t, fmt.Sprintf("[sandbox]\npython = %q\n", testenv.Program(t, "python3")))
	w.run(0, "modules", "new", "gain")
	_, url := w.serving()
	grace, bot := w.afar(url, "grace", "admin"), w.afar(url, "bot", "agent")
	w.run(2, "runs", "show", "nope")
	pattern := ask[[]incident.Pattern](grace, 0, "errors", "list")[0]
	for _, command := range []string{"errors show " + pattern.ID, "errors explain " + pattern.ID, "modules list", "env check", "doctor config limits"} {
		args := append(strings.Fields(command), "--json")
		equal(t, "what "+command+" says from afar", grace.run(0, args...), w.run(0, args...))
	}
	contains(t, grace.run(0, "errors", "report"), "run.not_found")
	contains(t, grace.run(2, "errors", "report", "--send", "--json"), "no webhook")
	contains(t, grace.run(0, "system", "health", "--json"), `"SQLite"`)
	contains(t, grace.start("security", "check", "--json").exits(0), `"verdict"`)
	grace.run(0, "modules", "test", "gain")
	contains(t, grace.run(2, "modules", "run", "gain", "nope=1", "--json"), "do not fit module gain")

	bot.write("s.py", "import sys\nprint(sys.argv[1])\nsys.exit(7)")
	equal(t, "the script's output", bot.run(7, "exec", "s.py", "--", "hello"), "hello\n")
	equal(t, "the command's output", grace.run(0, "exec", "--", "echo", "hi"), "hi\n")
	for _, command := range []string{"exec -- true", "doctor --fix", "security check", "errors report --send", "env add six --approve"} {
		contains(t, bot.run(3, append([]string{"--json"}, strings.Fields(command)...)...), "access.forbidden")
	}
	contains(t, w.with("TANDEM_SERVER=http://127.0.0.1:1").run(0, "errors", "list"), pattern.ID) // inside a workspace they stay there
	contains(t, grace.run(2, "--json", "backup", "--server", url), "files of this host")
}

func TestSearchesNotesChangesAndComparisonsWorkThroughAServer(t *testing.T) {
	w := demo(t, "")
	w.write("docs/septum.md", "# Septum\nIt runs warm.")
	_, url := w.serving()
	grace, viewer, bot := w.afar(url, "grace", "operator"), w.afar(url, "guest", "viewer"), w.afar(url, "bot", "agent")
	viewer.awaitBaseline()
	const plan = `{description: %s, actions: [{type: write, channel: "` + corrector + `", value: %g}]}`
	first, second := grace.carryOut(0, fmt.Sprintf(plan, "xylophone tuning", 0.1)), grace.carryOut(0, fmt.Sprintf(plan, "again", 0.3))

	_, changed := viewer.changes("--since", "1h")
	equal(t, "the changes", changed, corrector+" 0>0.3 grace; ")
	contains(t, viewer.run(0, "runs", "compare", first.ID, second.ID), corrector+" after", "+0.2")
	grace.run(0, "runs", "tag", first.ID, "golden")
	equal(t, "the run by words and tag", viewer.runsWith("--search", "xylophone", "--tag", "golden"), first.ID)
	equal(t, "the search of runs", viewer.sources("xylophone"), "run "+first.ID)
	equal(t, "the search of the server's documents", viewer.sources("septum", "--kind", "document"), "docs/septum.md")
	viewer.start("find", "BPM in cell 30").expect("does not match cell 30").exits(0)

	add := []string{"notes", "add", "Kicker", "Its cables are swapped.", "--approve"}
	viewer.run(3, add...)
	bot.run(3, add...)
	note := ask[run.Run](grace, 0, add...)
	contains(t, viewer.run(0, "notes", "list"), "Its cables are swapped.", "approved by grace")
	equal(t, "the search of notes", viewer.sources("kicker"), "note "+note.ID)
	grace.run(0, "notes", "remove", note.ID, "--approve")
	equal(t, "once removed", viewer.sources("kicker"), "")

	grace.terminal("changes", "--put-back", corrector).expect("Approve?").press("y\r").exits(0)
	equal(t, "the corrector", w.value(corrector), "0")
}
