//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"tandem/internal/llm"
	"tandem/internal/llm/llmtest"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/store/storetest"
	"tandem/internal/testenv/ioc"
	virtual "tandem/internal/testenv/ring"
	"tandem/internal/testenv/tangoserver"
	"tandem/internal/watch"
)

// BLINK takes BEAM down and back within one pass of the IOC.
const watchedDB = `
record(ao, "BEAM") { field(VAL, "300") field(EGU, "mA") field(PINI, "YES") field(HIHI, "1000") field(HHSV, "INVALID") }
record(seq, "BLINK") { field(DO1, "12") field(LNK1, "BEAM PP") field(DO2, "300") field(LNK2, "BEAM PP") }
record(ao, "GAUGE:1") { field(VAL, "1") field(PINI, "YES") }
record(ao, "GAUGE:2") { field(VAL, "1") field(PINI, "YES") }
record(ao, "GAUGE:3") { field(VAL, "1") field(PINI, "YES") }
record(dfanout, "BURST") { field(OUTA, "GAUGE:1 PP") field(OUTB, "GAUGE:2 PP") }
record(bo, "VALVE") { field(ZNAM, "Open") field(ONAM, "Closed") field(VAL, "0") field(PINI, "YES") }
record(waveform, "TRACE") { field(NELM, "4") field(FTVL, "DOUBLE") }
`

func watched(t *testing.T, settings string) (*workspace, *ioc.IOC) {
	t.Parallel()
	machine := ioc.Start(t, watchedDB)
	return newWorkspace(t, map[string]string{"channels.csv": "name\nBEAM\nGAUGE:1\nGAUGE:2\nGAUGE:3\n",
		"tandem.toml": settings + "\n[control]\nsystem = \"epics\"\ntimeout = 20\ncatalog = [\"channels.csv\"]\n"}, machine.Env()...), machine
}

func (w *workspace) addWatch(args ...string) watch.View {
	w.t.Helper()
	return ask[watch.View](w, 0, append([]string{"watches", "add"}, args...)...)
}

func (w *workspace) watchWhen(name, what string, holds func(watch.View) bool) (v watch.View) {
	w.t.Helper()
	until(w.t, name+": "+what, func() bool {
		v = ask[watch.View](w, 0, "watches", "show", name)
		return holds(v)
	})
	return v
}

// firings waits for a number of firings, and requires that there are no more.
func (w *workspace) firings(name string, count int) []watch.Firing {
	w.t.Helper()
	v := w.watchWhen(name, fmt.Sprint(count, " firings"), func(v watch.View) bool { return len(v.Firings) >= count })
	equal(w.t, "the number of firings of "+name, len(v.Firings), count)
	return v.Firings
}

func (w *workspace) quiet(name string) watch.View {
	w.t.Helper()
	return w.watchWhen(name, "quiet", func(v watch.View) bool { return v.State == "quiet" })
}

func TestAWatchReportsABriefDipOnTheVirtualAcceleratorWhileTheChatGoesOn(t *testing.T) {
	t.Parallel()
	const current = "SR05A-PC-Q1D-01:I"
	model := llmtest.Start(t, llmtest.Call("watch", `{"name": "low-q1", "channel": "`+current+`", "below": 60}`), llmtest.Say("I will tell you."),
		llmtest.Say("Still here."), llmtest.Say("It dipped."), llmtest.Say("Nothing new."))
	machine := virtual.Start(t)
	files := machine.Files()
	files["tandem.toml"] = modelAt(model, "openai") + files["tandem.toml"]
	w := newWorkspace(t, files, machine.Env()...)
	chat := w.terminal("chat").expect("›").press("tell me if the quadrupole's current drops\r").expect("I will tell you.").expect("›")
	contains(t, model.Await(2).Last().Text, "carried by tandem chat")
	chat.press("are you there?\r").expect("Still here.").expect("›").press("what hap")

	usual, before := machine.Get(current), time.Now()
	machine.Put("SR05A-PC-Q1D-01:SETI", 55.5)
	until(t, "the readback has dipped", func() bool { return machine.Get(current) == "55.5" }) // the IOC merges quick changes
	machine.Put("SR05A-PC-Q1D-01:SETI", usual)
	chat.expect("Watch low-q1 at ").expect(current + " is 55.5")
	f := w.firings("low-q1", 1)[0]
	contains(t, chat.log.String(), f.Time.Local().Format("15:04:05.000"))
	if f.Time.Before(before) || f.Time.After(time.Now()) || f.Samples[0].Value.Number < 60 {
		t.Errorf("the dip after %s is %+v", before, f)
	}

	chat.press("pened?\r").expect("It dipped.").expect("›").press("and now?\r").expect("Nothing new.")
	contains(t, model.Await(4).Last().Text, "what happened?", "[Tandem] Watches have fired", "55.5", f.ID)
	equal(t, "the next message", model.Await(5).Last().Text, "and now?")
	chat.expect("›").press("/quit\r").exits(0)
	contains(t, w.run(0, "status"), "NOTHING IS CARRYING", "55.5")
}

func TestAnEventFiresOnceWithSeveralWorkersAndAfterItsCarrierIsLost(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		machine := ioc.Start(t, watchedDB)
		files := map[string]string{"tandem.toml": fmt.Sprintf("control = {system = \"epics\", timeout = 20}\nstore = {url = %q, lease = \"5s\"}\n", address)}
		w := newWorkspace(t, files, machine.Env()...)
		contains(t, w.run(0, "watches", "add", "low", "--channel", "BEAM", "--below", "100"), "NOTHING IS CARRYING")
		equal(t, "the warning", ask[ops.Status](w, 0, "status").Watches.Warning, watch.NotCarried)
		workers := []*process{w.start("worker"), w.start("worker"), w.start("worker")}
		w.quiet("low")
		carrier := func() *process {
			var at int
			until(t, "a carrier", func() bool {
				label := ask[ops.Status](w, 0, "status").Watches.Carrier
				at = slices.IndexFunc(workers, func(p *process) bool { return strings.HasSuffix(label, fmt.Sprint(" ", p.cmd.Process.Pid)) })
				return at >= 0
			})
			return workers[at]
		}
		// Once a watch that is added later has fired, the carrier has also stored what it made of the first.
		caughtUp := func(name string) {
			w.addWatch(name, "--channel", "BEAM", "--above", "-1")
			w.firings(name, 1)
		}
		machine.Put("BEAM", 50)
		w.firings("low", 1)

		killed := carrier()
		if err := killed.cmd.Process.Kill(); err != nil {
			t.Fatal(err)
		}
		<-killed.done
		caughtUp("after-a-kill")
		w.firings("low", 1)
		machine.Put("BEAM", 300)
		w.quiet("low")

		// A suspended carrier is known only by its lease. It wakes to a dip that another has reported.
		suspended := carrier()
		if err := suspended.cmd.Process.Signal(syscall.SIGSTOP); err != nil {
			t.Fatal(err)
		}
		if !strings.HasPrefix(address, "postgres") && holdsSQLite(w) {
			_ = suspended.cmd.Process.Kill() // it was caught in a transaction, which holds everyone up
		}
		machine.Put("BEAM", 60)
		equal(t, "the second value", w.firings("low", 2)[1].Value.Number, 60)
		_ = suspended.cmd.Process.Signal(syscall.SIGCONT)
		caughtUp("after-a-suspension")
		_ = suspended.cmd.Process.Signal(os.Interrupt)
		<-suspended.done
		w.firings("low", 2)
	})
}

// holdsSQLite reports whether some process keeps others from writing.
func holdsSQLite(w *workspace) bool {
	p := w.start("watches", "add", "probe", "--every", "24h")
	<-p.done
	return !p.cmd.ProcessState.Success()
}

func TestWatchesOnARealIOC(t *testing.T) {
	w, machine := watched(t, "")
	w.serving()
	w.quiet(w.addWatch("low", "--channel", "BEAM", "--below", "100").Name)
	w.quiet(w.addWatch("long", "--channel", "BEAM", "--below", "100", "--for", "1h").Name)
	w.quiet(w.addWatch("vacuum", "--channel", "GAUGE:*", "--above", "5").Name)
	w.quiet(w.addWatch("Valve", "--channel", "VALVE", "--equals", "closed").Name)

	w.addWatch("high", "--channel", "BEAM", "--above", "200", "--for", "0.2")
	if f := w.firings("high", 1)[0]; !f.Already || f.Time.Sub(f.Since) < 200*time.Millisecond {
		t.Errorf("a condition that held already fired as %+v", f)
	}

	machine.Put("BLINK.PROC", 1)
	equal(t, "the value of a dip of microseconds", w.firings("low", 1)[0].Value.Number, 12)
	equal(t, "its end being known", w.quiet("low").Firings[0].Ended.IsZero(), false)

	machine.Put("VALVE", "Closed")
	equal(t, "the state", w.firings("valve", 1)[0].Value.String(), "Closed")

	machine.Put("BURST", 9)
	burst := w.watchWhen("vacuum", "two gauges in one firing", func(v watch.View) bool { return len(v.Firings) == 1 && len(v.Firings[0].Others) == 1 })
	until(t, "a second has passed", func() bool { return time.Since(burst.Firings[0].Time) > time.Second })
	machine.Put("GAUGE:3", 7)
	equal(t, "the channel of a later event", w.firings("vacuum", 2)[1].Channel, "GAUGE:3")

	machine.Put("BEAM", 2000)
	equal(t, "the kind", w.firings("low", 2)[1].Kind, watch.Invalid)
	machine.Stop()
	equal(t, "the kind", w.firings("low", 3)[2].Kind, watch.Lost)
	equal(t, "the first firing of the watch that needs an hour", w.firings("long", 2)[0].Kind, watch.Invalid)
	machine.Restart()
	w.quiet("low")
	machine.Put("BEAM", 70)
	contains(t, w.run(0, "watches", "firings", w.firings("low", 4)[3].ID), "BEAM is 70 mA", "The minute before")

	w.run(0, "watches", "remove", "LOW")
	equal(t, "the fault", ask[run.Run](w, 2, "watches", "show", "low").Error.Code, "watch.not_found")
	contains(t, w.run(0, "audit", "list"), "watch.added", "watch.removed")
}

// dipsAndIsLost requires a firing for a dip, for the loss of the server, and for a dip after its restart. The channel starts at usual.
func (w *workspace) dipsAndIsLost(name string, usual float64, set func(float64), stop, restart func()) {
	w.t.Helper()
	w.start("worker")
	w.addWatch("low", "--channel", name, "--below", fmt.Sprint(usual/2))
	w.quiet("low")
	set(usual / 4)
	equal(w.t, "the value of the dip", w.firings("low", 1)[0].Value.Number, usual/4)
	set(usual)
	w.quiet("low")
	stop()
	equal(w.t, "the kind", w.firings("low", 2)[1].Kind, watch.Lost)
	restart()
	w.quiet("low")
	set(usual / 8)
	equal(w.t, "the value after the restart", w.firings("low", 3)[2].Value.Number, usual/8)
}

func TestAWatchOnPVAccess(t *testing.T) {
	t.Parallel()
	machine := ioc.Start(t, watchedDB, ioc.PVA())
	w := newWorkspace(t, map[string]string{"tandem.toml": "[control]\nsystem = \"epics\"\ntimeout = 20\n"}, machine.Env()...)
	w = w.with("EPICS_CA_ADDR_LIST=") // so that Channel Access cannot stand in
	w.dipsAndIsLost("pva://BEAM", 300, func(x float64) { machine.Put("BEAM", x) }, machine.Stop, machine.Restart)
}

func TestAWatchOnATangoServer(t *testing.T) {
	t.Parallel()
	magnet := startMagnets(t, tangoserver.StartDatabase(t), "sr/cor/1")
	w := newWorkspace(t, map[string]string{"tandem.toml": tangoSettings}, magnet.Env()...)
	w.dipsAndIsLost("sr/cor/1/Current", 0.25, func(x float64) { magnet.Put("Current", x) }, magnet.Stop, magnet.Restart)
}

func TestAWatchThatCouldNeverFireIsRefused(t *testing.T) {
	w, _ := watched(t, "")
	w.addWatch("taken", "--every", "1h")
	for args, cause := range map[string]string{
		"a --channel BEAM":                           "does not say when",
		"a --channel BEAM --above 1 --below 5":       "only one of",
		"a --channel BEAM --above NaN":               "finite",
		"a --channel BEAM --equals high":             "not a number",
		"a --channel BEAM --below 1 --for soon":      "not a duration",
		"a --channel VALVE --above 0":                "not a number",
		"a --channel VALVE --equals Ajar":            "Closed",
		"a --channel TRACE --above 0":                "array",
		"a --channel NONE:* --above 0":               "NONE:*",
		"a --every 0":                                "at most every",
		"a --every 1h --channel BEAM --above 1":      "not both",
		"a --every 1h --firings 3":                   "needs a question",
		"a --every 1h --ask why":                     "needs a model",
		"a --every 1h --ask why --firings 0":         "from 1 to",
		"TAKEN --every 2h":                           "already a watch taken",
		"<@everyone> --every 1h":                     "cannot be a watch's name",
		"a --channel BEAM --below 1 --hysteresis=-1": "hysteresis",
	} {
		p := w.start(append([]string{"watches", "add"}, strings.Fields(args)...)...)
		<-p.done
		contains(t, p.log.String(), cause)
	}
	equal(t, "the number of watches", len(ask[[]watch.View](w, 0, "watches", "list")), 1)
}

func TestAScheduleFiresOnceForTheTimesThatNothingCarriedIt(t *testing.T) {
	w := demo(t, "")
	added := w.addWatch("rounds", "--every", "1s")
	until(t, "three times have passed", func() bool { return time.Since(added.Created) > 3*time.Second })
	w.start("worker")
	firings := w.watchWhen("rounds", "two firings", func(v watch.View) bool { return len(v.Firings) >= 2 }).Firings
	first := firings[0]
	if first.Missed < 2 || !firings[1].Since.Equal(added.Next.Add(time.Duration(first.Missed+1)*time.Second)) {
		t.Errorf("due from %s, it fired as %+v", added.Next, firings)
	}
}

func TestAModelRemovesOnlyTheWatchesThatItAdded(t *testing.T) {
	model := llmtest.Start(t, llmtest.Call("watch", `{"name": "mine", "every": 3600}`), llmtest.Call("watch", `{"name": "hers", "remove": true}`),
		llmtest.Call("use_tool", `{"name": "read_watches", "arguments": {}}`), llmtest.Call("watch", `{"name": "mine", "remove": true}`), llmtest.Say("Done."))
	w := demo(t, modelAt(model, "openai"))
	w.addWatch("hers", "--every", "1h")
	w.run(0, "ask", "tidy up")
	contains(t, model.Await(2).Last().Text, "every 1h", "NOTHING IS CARRYING")
	contains(t, model.Await(3).Last().Text, "only a person can remove it")
	contains(t, model.Await(4).Last().Text, `"hers"`, `"mine"`)
	equal(t, "the role of the last message", model.Await(5).Last().Role, llm.ToolRole)
	left := ask[[]watch.View](w, 0, "watches", "list")
	equal(t, "what is left", fmt.Sprint(len(left), left[0].Name), "1hers")
}
