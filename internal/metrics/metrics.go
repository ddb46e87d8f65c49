// Package metrics derives a small standard set of figures from each run as it ends. They go
// to the run's metrics.json, and are added to totals in the store, which Prometheus scrapes.
package metrics

// A Metric is one of the standard set.
type Metric struct {
	Name   string
	Type   string // counter, summary (a sum and a count) or gauge
	Unit   string
	Help   string
	Labels []string
}

// Of ended runs.
var (
	runs         = Metric{"tandem_runs_total", "counter", "runs", "Runs that have ended.", []string{"kind", "state"}}
	runSeconds   = Metric{"tandem_run_duration_seconds", "summary", "seconds", "Time from a run's creation to its end, waiting included.", []string{"kind"}}
	stepSeconds  = Metric{"tandem_step_duration_seconds", "summary", "seconds", "Time of each model call, tool call and writing action.", []string{"step", "name"}}
	tokens       = Metric{"tandem_tokens_total", "counter", "tokens", "Tokens counted against the budgets.", []string{"project", "model"}}
	cost         = Metric{"tandem_cost_usd_total", "counter", "usd", "The cost of those whose price is known.", []string{"project", "model"}}
	toolCalls    = Metric{"tandem_tool_calls_total", "counter", "calls", "Tool calls by models.", []string{"tool", "outcome"}}
	approvalWait = Metric{"tandem_approval_wait_seconds", "summary", "seconds", "Time that approvals were pending.", []string{"kind", "state"}}
	writes       = Metric{"tandem_writes_total", "counter", "writes", "Puts sent to a machine, ramp steps and rollbacks included.", nil}
	rollbacks    = Metric{"tandem_rollbacks_total", "counter", "channels", "Channels of plans that did not finish, by where they were left.", []string{"state"}}
)

// Of the present moment.
var (
	openRuns  = Metric{"tandem_open_runs", "gauge", "runs", "Runs that have not ended.", []string{"state"}}
	pending   = Metric{"tandem_pending_approvals", "gauge", "approvals", "Approvals that wait for a person.", nil}
	stops     = Metric{"tandem_stops", "gauge", "stops", "Stops in force.", []string{"scope"}}
	budgetUse = Metric{"tandem_budget_used_ratio", "gauge", "ratio", "The share of each daily limit that is used.", []string{"scope", "name", "limit"}}
)

// All is the standard set.
var All = []Metric{runs, runSeconds, stepSeconds, tokens, cost, toolCalls, approvalWait, writes, rollbacks, openRuns, pending, stops, budgetUse}

// A Sample is a metric's value for one set of labels.
type Sample struct {
	Name   string            `json:"name"`
	Type   string            `json:"type"`
	Unit   string            `json:"unit"`
	Labels map[string]string `json:"labels"`
	Value  float64           `json:"value"`
	Count  int64             `json:"count,omitempty"` // of a summary, whose Value is its sum
}

func (m Metric) sample(value float64, labels ...string) Sample {
	s := Sample{Name: m.Name, Type: m.Type, Unit: m.Unit, Labels: map[string]string{}, Value: value}
	for i, label := range m.Labels {
		s.Labels[label] = labels[i]
	}
	if m.Type == "summary" {
		s.Count = 1
	}
	return s
}
