package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"tandem/internal/agent"
	"tandem/internal/block"
	"tandem/internal/coding"
	"tandem/internal/compute/job"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/llm"
	"tandem/internal/machine/display"
	"tandem/internal/machine/handover"
	"tandem/internal/machine/plan"
	"tandem/internal/machine/report"
	"tandem/internal/python"
	"tandem/internal/run"
	"tandem/internal/tools"
)

func (w *watcher) see(ctx context.Context, e run.Event) {
	switch e.Type {
	case agent.EventText:
		if w.text.Len() > 0 && e.Run != w.speaker { // subagents speak at once; each reply is shown whole when it ends
			return
		}
		w.speaker = e.Run
		w.text.WriteString(run.DataOf[agent.Text](e).Text)
		w.Live(renderer(w.log).Markdown(w.text.String()))
	case agent.EventReply:
		if e.Run == w.speaker {
			w.text.Reset()
		}
		if text := run.DataOf[agent.Reply](e).Text; text != w.announced {
			w.Show(block.Block{Type: "text", Text: text})
		}
	case agent.EventRetry, agent.EventCompacted, coding.EventProgress:
		w.Note("%s", run.DataOf[agent.Text](e).Text)
	case agent.EventToolCall:
		if call := run.DataOf[llm.Call](e); strings.HasPrefix(call.Name, "propose_") || call.Name == "give_result" {
			w.Note("• %s", call.Name)
		} else {
			w.Note("• %s %s", call.Name, run.Headline(call.Arguments))
		}
	case agent.EventToolResult:
		result := run.DataOf[agent.ToolResult](e)
		w.Show(result.Blocks...)
		if w.pictures(ctx, result.Blocks); result.Error != nil {
			w.Note("  %s", result.Error.Message)
		}
	case python.EventOutput:
		w.Live("")
		w.write(cmp.Or(w.Printed, w.out), block.Plain(run.DataOf[python.Printed](e).Text))
	case job.EventProgress:
		w.Live(block.Line(run.DataOf[job.Progress](e).Text))
	case gate.EventHeld:
		why := run.DataOf[fault.Error](e)
		w.Note("Waiting, because %s. %s", why.Message, why.Hint)
	case gate.EventBudgetWarning:
		w.Note("Budget: %s.", run.DataOf[gate.Meter](e).Warning())
	case plan.EventChecked:
		proposal := run.DataOf[plan.Proposal](e)
		w.blocks(w.log, proposal.Blocks())
	case plan.EventProgress:
		w.progress(e)
	case plan.EventPaused, plan.EventResumed:
		w.paused = e.Type == plan.EventPaused
		if w.Note("%s", run.DataOf[plan.Notice](e).Text); w.paused && w.Interactive() {
			w.Live("Paused. Ctrl-P resumes a pause that a person asked for · Esc cancels and goes back")
		}
	case run.EventState:
		w.moved(ctx, e.Run, run.DataOf[run.StateChange](e))
	}
}

func (w *watcher) moved(ctx context.Context, id string, change run.StateChange) {
	if id == w.plan && !change.State.Executing() {
		w.plan, w.paused = "", false
	}
	switch {
	case change.State == run.Running && change.Kind == agent.KindTurn:
		w.Live("Thinking…")
	case change.State.Ended() && id != w.root && change.Kind != coding.KindJob: // its parent says what came of a job
		child, err := w.service.Run(ctx, id)
		if w.mention(err); err == nil {
			if live := display.LiveOf(child); live != nil && w.Interactive() {
				w.plot = live
				return
			}
			w.pictures(ctx, child.Blocks) // first, so that the outcome stays on the screen
			w.report(child)
			w.exit, w.announced = child.ExitStatus(), tools.Outcome(child).Summary
		}
	}
}

func (w *watcher) progress(e run.Event) {
	w.plan = e.Run
	p := run.DataOf[struct {
		plan.Progress
		Rows json.RawMessage `json:"rows"` // a scan's are not shown, and decoding them would slow it
	}](e)
	r := renderer(w.log)
	lines := []string{block.Line(fmt.Sprintf("%d. %s", p.Action, p.Text))}
	if n := len(p.Columns); n > 0 && plotsLastColumn(p.Table) {
		rows := run.DataOf[plan.Progress](e).Rows
		w.rows = w.rows[:min(len(w.rows), max(0, p.Done-len(rows)))]
		if len(p.Units) == n { // only a table's first report has them
			w.units = p.Units[n-1]
		}
		if w.rows = append(w.rows, rows...); len(w.rows) > 1 && r.Width > 0 {
			chart := report.LastColumnChart(w.rows, p.Columns[n-1])
			if w.units != "" {
				chart.YLabel += " (" + w.units + ")"
			}
			lines = append([]string{r.Chart("", chart)}, lines...)
		}
	}
	if p.Total > 0 {
		lines = append(lines, r.Progress(p.Done, p.Total, time.Duration(float64(p.Left)*float64(time.Second))))
	} else { // a procedure does not say how many rows it will record
		lines = append(lines, report.Count(p.Done, "row"))
	}
	if w.Interactive() {
		lines = append(lines, keyHelp)
	}
	w.Live(strings.Join(lines, "\n"))
}

// plotsLastColumn tells the tables whose last column shows how a run is getting on. A scan's shows only one of its readings.
func plotsLastColumn(table string) bool {
	kind, _, _ := strings.Cut(table, "-")
	return kind == "optimize" || kind == "correct" || kind == "procedure"
}

// Progress shows a bar at the foot of the screen.
func (c *Console) Progress(done, total int, left time.Duration) {
	c.Live(renderer(c.log).Progress(done, total, left))
}

// report shows how a run ended: its results, where it left the machine, and its files.
func (w *watcher) report(r run.Run) {
	w.Show(handover.Run(r)...)
	w.conclude(r, true)
}

func (w *watcher) conclude(r run.Run, announce bool) {
	var files []string
	for _, artifact := range r.Artifacts {
		if name := path.Base(artifact); name != run.MetricsFile && name != run.AccountFile && (r.Kind != python.Kind || path.Ext(name) != ".py") {
			files = append(files, artifact)
		}
	}
	if len(files) > 0 {
		w.Say("Saved %s", strings.Join(files, ", "))
	}
	if r.Error != nil {
		// A cancel or a stop ends a run and those below it with one error. A command's exit status speaks for itself.
		repeated := slices.Contains(w.errorsShown, childError{r.ID, r.Error.Message})
		if !repeated && (announce || !r.Error.Is(python.Exited)) {
			w.Fault(string(r.State), r.Error)
		}
		w.errorsShown = append(w.errorsShown, childError{r.Parent, r.Error.Message})
	}
	if announce && (r.Error == nil || r.Effects) {
		w.Say("Run %s is %s.", r.ID, r.State)
	}
}
