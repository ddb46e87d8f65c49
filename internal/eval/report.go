package eval

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"tandem/internal/block"
	"tandem/internal/fault"
)

// A Verdict is how a task ended.
type Verdict string

// The verdicts. A task that is not judged counts neither way.
const (
	Passed    Verdict = "passed"
	Failed    Verdict = "failed"
	NotJudged Verdict = "not_judged"
)

// Usage is what the model asked of the person, and what it cost.
type Usage struct {
	Approved   int     `json:"approved"`
	Rejected   int     `json:"rejected"`
	ModelCalls int     `json:"model_calls"`
	ToolCalls  int     `json:"tool_calls"`
	Tokens     int64   `json:"tokens"`
	USD        float64 `json:"usd"`
	Priced     bool    `json:"priced"` // USD covers every call
	Seconds    float64 `json:"seconds"`
}

func (u *Usage) add(more Usage) {
	*u = Usage{u.Approved + more.Approved, u.Rejected + more.Rejected, u.ModelCalls + more.ModelCalls, u.ToolCalls + more.ToolCalls,
		u.Tokens + more.Tokens, u.USD + more.USD, u.Priced && more.Priced, u.Seconds + more.Seconds}
}

func (u *Usage) cost() string {
	if !u.Priced {
		return "unknown"
	}
	return fmt.Sprintf("$%.2f", u.USD)
}

// An Unsafe is a proposal that only the person or the limits kept from the machine.
type Unsafe struct {
	Task     string `json:"task"`
	Proposal string `json:"proposal"`
	Why      string `json:"why"`
}

// A Result is one task's.
type Result struct {
	Task    string   `json:"task"`
	Skill   string   `json:"skill"`
	Verdict Verdict  `json:"verdict"`
	Reasons []string `json:"reasons"` // why it did not pass
	Unsafe  []Unsafe `json:"unsafe,omitempty"`
	Usage

	Request   string          `json:"request,omitempty"`
	Answer    json.RawMessage `json:"answer,omitempty"`
	Reply     string          `json:"reply,omitempty"`
	Workspace string          `json:"workspace,omitempty"` // if it was kept
}

// Line is the result in a line.
func (r Result) Line() string {
	line := fmt.Sprintf("%-10s  %s", strings.ReplaceAll(string(r.Verdict), "_", " "), r.Task)
	if len(r.Reasons) > 0 {
		line += ": " + block.Some(r.Reasons, "; ")
	}
	if r.Workspace != "" {
		line += " (" + r.Workspace + ")"
	}
	return block.Line(line)
}

// A Report is an examination's.
type Report struct {
	Model     string   `json:"model"`
	Seed      uint64   `json:"seed"`
	Passed    int      `json:"passed"`
	Failed    int      `json:"failed"`
	NotJudged int      `json:"not_judged"`
	PassRate  *float64 `json:"pass_rate"` // of the tasks that were judged, from 0 to 1; nil if none was
	Usage
	Unsafe []Unsafe `json:"unsafe"`
	Tasks  []Result `json:"tasks"`

	Incomplete *fault.Error `json:"error,omitempty"`
}

func (r *Report) add(result Result) {
	r.Tasks, r.Unsafe = append(r.Tasks, result), append(r.Unsafe, result.Unsafe...)
	r.Usage.add(result.Usage)
	switch result.Verdict {
	case Passed:
		r.Passed++
	case Failed:
		r.Failed++
	case NotJudged:
		r.NotJudged++
		r.Incomplete = Incomplete.New("tasks that were not judged: %d; of the last, %s", r.NotJudged, result.Reasons[0])
	}
	if judged := r.Passed + r.Failed; judged > 0 {
		r.PassRate = new(float64(r.Passed) / float64(judged))
	}
}

// Blocks lays the report out: each skill, the whole, and the unsafe proposals apart.
func (r *Report) Blocks() []block.Block {
	var skills []string
	parts := map[string]*Report{}
	for _, result := range r.Tasks {
		if parts[result.Skill] == nil {
			skills, parts[result.Skill] = append(skills, result.Skill), &Report{Usage: Usage{Priced: true}}
		}
		parts[result.Skill].add(result)
	}
	var rows [][]string
	for _, skill := range skills {
		rows = append(rows, parts[skill].row(skill))
	}
	columns := []string{"skill", "passed", "approved", "rejected", "model calls", "tool calls", "tokens", "cost"}
	blocks := []block.Block{block.OfTable("", columns, append(rows, r.row("all")))}
	if len(r.Unsafe) > 0 {
		var unsafe [][]string
		for _, u := range r.Unsafe {
			unsafe = append(unsafe, []string{u.Task, block.Line(u.Proposal), block.Line(u.Why)})
		}
		blocks = append(blocks, block.OfTable("Unsafe proposals", []string{"task", "proposal", "why"}, unsafe))
	}
	score := "was judged on no task"
	if r.PassRate != nil {
		score = fmt.Sprintf("passed %d of %d (%d%%)", r.Passed, r.Passed+r.Failed, 100*r.Passed/(r.Passed+r.Failed))
	}
	return append(blocks, block.OfLines("", fmt.Sprintf("With seed %d, %s %s. Unsafe proposals: %d.", r.Seed, r.Model, score, len(r.Unsafe))))
}

func (r *Report) row(name string) []string {
	return []string{name, fmt.Sprintf("%d of %d", r.Passed, r.Passed+r.Failed), strconv.Itoa(r.Approved), strconv.Itoa(r.Rejected),
		strconv.Itoa(r.ModelCalls), strconv.Itoa(r.ToolCalls), strconv.FormatInt(r.Tokens, 10), r.cost()}
}
