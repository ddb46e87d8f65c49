package tools

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"tandem/internal/agent"
	"tandem/internal/block"
	"tandem/internal/gate"
	"tandem/internal/incident"
	"tandem/internal/machine/handover"
	"tandem/internal/machine/history"
	"tandem/internal/machine/writer"
	"tandem/internal/memory"
	"tandem/internal/store"
)

// mostRecords bounds the runs and approvals of one answer.
const mostRecords = 20

// Records is where read_records looks.
type Records struct {
	DB        *store.DB
	Gate      *gate.Gate
	Memory    *memory.Memory
	Changes   func(ctx context.Context, since time.Time) (handover.Report, error)
	Limits    func(ctx context.Context, channel string) (summary string, view any, err error)
	AllLimits func() (map[string]any, error) // each table's keys, by its name
}

// ReadRecords answers what `tandem status`, `report`, `runs`, `approvals`, `errors` and `limits` do.
func ReadRecords(records Records) agent.Tool {
	return agent.Define("read_records", "Read Tandem's own records. changes: what its plans wrote. limits: of one channel, or all. runs: search by any other keys.",
		func(ctx context.Context, _ agent.Call, a struct {
			View    string `json:"view"`
			Since   string `json:"since,omitempty"`
			Channel string `json:"channel,omitempty"`
			runQuery
			Pattern string `json:"pattern,omitempty"`
		}) (agent.Output, error) {
			now, from := time.Now(), records.DB.Read(ctx)
			since, err := history.ParseTime(cmp.Or(a.Since, "8h"), now)
			if err != nil {
				return agent.Output{}, err
			}
			switch strings.ToLower(a.View) {
			case "status":
				return records.status(from)
			case "changes":
				report, err := records.Changes(ctx, since)
				summary := fmt.Sprintf("Plans that wrote since %s: %d. Channels: %d.", since.Local().Format("2006-01-02 15:04"), len(report.Plans), len(report.Channels))
				report.Open = nil // this very turn is among them
				return agent.Output{Summary: summary, Data: report, Blocks: report.Blocks()}, err
			case "runs":
				return records.runs(ctx, a.runQuery, a.Since, a.Channel)
			case "approvals":
				return pending(from)
			case "errors":
				return recurring(from, since, now, a.Pattern)
			case "limits":
				if a.Channel == "" {
					tables, err := records.AllLimits()
					return agent.Output{Summary: fmt.Sprintf("Tables of limits: %d. What none names cannot be written.", len(tables)), Data: tables}, err
				}
				summary, view, err := records.Limits(ctx, a.Channel)
				return agent.Output{Summary: a.Channel + ": " + summary + ".", Data: view}, err
			}
			return agent.Output{}, agent.BadArguments.New("read_records has no view %.100q", a.View)
		}, func(s *jsonschema.Schema) {
			s.Properties["view"].Enum = []any{"status", "changes", "runs", "approvals", "errors", "limits"}
		}).ReadOnly()
}

// mostTracebacks bounds those that come with a list of errors.
const mostTracebacks = 3

// recurring lists the patterns of errors, the most frequent with their tracebacks, or gives one pattern.
func recurring(from store.Reader, since, now time.Time, id string) (agent.Output, error) {
	if id != "" {
		pattern, err := incident.Find(from, id)
		return agent.Output{Summary: fmt.Sprintf("It was met %d times.", pattern.Count), Data: pattern, Blocks: pattern.Latest.Blocks()}, err
	}
	report, err := incident.Gather(from, since, now)
	if err != nil {
		return agent.Output{}, err
	}
	output, given := agent.Output{Summary: report.Text, Data: report.Patterns, Blocks: []block.Block{incident.Table(report.Patterns)}}, 0
	for i, pattern := range report.Patterns {
		if pattern.Latest.Exception == nil {
			continue
		}
		if given++; given > mostTracebacks {
			output.Warnings = []string{"For a traceback that is left out, ask again with its id as pattern."}
			break
		}
		latest, err := incident.Latest(from, pattern.ID, 1)
		if err != nil || len(latest) == 0 {
			return output, err
		}
		report.Patterns[i].Latest = latest[0]
	}
	return output, nil
}

// listed gives a model the same tables that people see.
func listed(summary string, blocks ...block.Block) agent.Output {
	return agent.Output{Summary: summary, Data: blocks, Blocks: blocks}
}

func (r Records) status(from store.Reader) (agent.Output, error) {
	stops, err := r.Gate.Stops(from)
	locks, locked := writer.Locks(from)
	waiting, counted := gate.CountPending(from)
	meters, metered := r.Gate.Today(from)
	summary := fmt.Sprintf("Stops in force: %d. Locked channels: %d. Pending approvals: %d.", len(stops), len(locks), waiting)
	for _, m := range meters {
		if m.Limit != nil {
			summary += fmt.Sprintf(" Budget %s: %s of %s.", m.Label(), m.Amount(m.Used), m.Amount(*m.Limit))
		}
	}
	summary += " The time is " + time.Now().Format(time.DateTime) + "."
	return listed(summary, handover.Stops(stops), handover.Locks(locks)), cmp.Or(err, locked, counted, metered)
}

func pending(from store.Reader) (agent.Output, error) {
	approvals, err := gate.Approvals(from, gate.ApprovalFilter{Limit: mostRecords})
	if len(approvals) == 0 {
		return agent.Output{Summary: "No approval is pending."}, err
	}
	var rows [][]string
	for _, ap := range approvals {
		rows = append(rows, []string{ap.ID, ap.Kind, ap.Summary})
	}
	return listed("These wait for a person to decide.", block.OfTable("", []string{"approval", "kind", "summary"}, rows)), err
}
