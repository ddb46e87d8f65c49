package metrics

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"tandem/internal/agent"
	"tandem/internal/gate"
	"tandem/internal/machine/plan"
	"tandem/internal/run"
	"tandem/internal/store"
)

// Register has each run's figures recorded in the transaction that ends it, so that none is lost or counted twice.
func Register(rs *run.Runs) {
	rs.OnMove = append(rs.OnMove, func(tx *store.Tx, r run.Run) error {
		if !r.State.Ended() {
			return nil
		}
		samples, err := measure(tx, r.ID)
		for i := 0; i < len(samples) && err == nil; i++ {
			s := samples[i]
			err = tx.Exec(`INSERT INTO totals (name, labels, value, count) VALUES ($1, $2, $3, $4)
				ON CONFLICT (name, labels) DO UPDATE SET value = totals.value + $3, count = totals.count + $4`, s.Name, store.JSON(s.Labels), s.Value, s.Count)
		}
		if err != nil {
			return err
		}
		text, _ := json.MarshalIndent(map[string]any{"run": r.ID, "kind": r.Kind, "state": r.State, "metrics": samples}, "", " ") // it holds only plain data
		// A folder that cannot be written must not keep a run from ending.
		if err := rs.Put(tx, r.ID, run.MetricsFile, text); !errors.Is(err, run.ArtifactFailed) {
			return err
		}
		return nil
	})
}

// A tally adds up the samples that share a name and labels.
type tally []Sample

func (t *tally) add(s Sample) {
	if i := slices.IndexFunc(*t, func(has Sample) bool { return has.Name == s.Name && maps.Equal(has.Labels, s.Labels) }); i >= 0 {
		(*t)[i].Value += s.Value
		(*t)[i].Count += s.Count
	} else {
		*t = append(*t, s)
	}
}

func measure(from store.Reader, id string) (tally, error) {
	r, err := run.Get(from, id)
	if err != nil {
		return nil, err
	}
	t := tally{runs.sample(1, r.Kind, string(r.State)), runSeconds.sample(r.Ended.Sub(r.Created).Seconds(), r.Kind)}
	if r.Kind == plan.Kind {
		err = t.addPlan(from, r)
	} else if r.Thread != "" || r.Kind == agent.KindSubagent {
		err = t.addConversation(from, r)
	}
	approvals, listed := gate.Approvals(from, gate.ApprovalFilter{All: true, Run: r.ID})
	for _, ap := range approvals {
		if ap.Decided.IsZero() {
			ap.Decided = slices.MinFunc([]time.Time{r.Ended, ap.Expires}, time.Time.Compare)
		}
		t.add(approvalWait.sample(ap.Decided.Sub(ap.Created).Seconds(), ap.Kind, ap.Verdict()))
	}
	return t, cmp.Or(err, listed)
}

func (t *tally) addPlan(from store.Reader, r run.Run) error {
	var result struct{ Puts int }
	_ = json.Unmarshal(r.Result, &result) // a plan that was refused, or crashed, has no result
	t.add(writes.sample(float64(result.Puts)))
	for _, channel := range r.Rollback {
		t.add(rollbacks.sample(1, channel.State))
	}
	// An action that writes lasts from the record of its intent to the plan's next record.
	entries, err := gate.Entries(from, gate.AuditFilter{Run: r.ID, Action: "plan", Oldest: true})
	var action *gate.Entry
	for _, e := range entries {
		if e.Action == plan.EventPaused || e.Action == plan.EventResumed {
			continue
		}
		if action != nil {
			t.add(stepSeconds.sample(e.Time.Sub(action.Time).Seconds(), "action", "write"))
		}
		if action = nil; e.Action == "plan.action" {
			action = &e
		}
	}
	return err
}

func (t *tally) addConversation(from store.Reader, r run.Run) error {
	spent, summed := gate.SpentByModel(from, r.ID)
	for _, model := range slices.Sorted(maps.Keys(spent)) {
		t.add(tokens.sample(float64(spent[model].Tokens), r.Project, model))
		t.add(cost.sample(spent[model].USD, r.Project, model))
	}
	replies, listed := run.Events(from, run.EventFilter{Root: r.Root, Run: r.ID, Type: agent.EventReply})
	for _, e := range replies {
		reply := run.DataOf[agent.Reply](e)
		t.add(stepSeconds.sample(reply.Seconds, "model", reply.Model))
	}
	results, err := run.Events(from, run.EventFilter{Root: r.Root, Run: r.ID, Type: agent.EventToolResult})
	for _, e := range results {
		result, outcome := run.DataOf[agent.ToolResult](e), "ok"
		if result.Failed {
			outcome = "failed"
		}
		if result.Error != nil && result.Error.Is(agent.NoTool) {
			result.Name = "unknown" // a model's inventions must not become labels
		}
		t.add(toolCalls.sample(1, result.Name, outcome))
		t.add(stepSeconds.sample(result.Seconds, "tool", result.Name))
	}
	return cmp.Or(summed, listed, err)
}
