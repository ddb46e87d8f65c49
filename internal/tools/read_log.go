package tools

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"tandem/internal/agent"
	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/history"
)

// between reads a time range, of which either end may be left open.
func between(from, to string) (start, end time.Time, err error) {
	if from != "" {
		start, err = history.ParseTime(from, time.Now())
	}
	if to != "" && err == nil {
		end, err = history.ParseTime(to, time.Now())
	}
	return start, end, err
}

// ReadLog searches the workspace's logs.
func ReadLog(sources []string, read func(context.Context, history.Query) ([]history.Entry, bool, error)) agent.Tool {
	return agent.Define("read_log", "Read the latest log entries that match. The logs are: "+cmp.Or(strings.Join(sources, ", "), "none")+".",
		func(ctx context.Context, _ agent.Call, a struct {
			Source   string        `json:"source,omitempty" jsonschema:"One log; all by default."`
			From     string        `json:"from,omitempty" jsonschema:"Such as \"8h\" for eight hours ago, \"yesterday 14:00\" or \"2026-03-01 14:00\"."`
			To       string        `json:"to,omitempty"`
			Contains channel.Names `json:"contains,omitempty"`
			Level    string        `json:"level,omitempty" jsonschema:"The least severe wanted: info, warning or error."`
			Channel  string        `json:"channel,omitempty"`
			Limit    int           `json:"limit,omitempty"`
		}) (agent.Output, error) {
			from, to, err := between(a.From, a.To)
			if err != nil {
				return agent.Output{}, err
			}
			entries, more, err := read(ctx, history.Query{Source: a.Source, From: from, To: to, Contains: a.Contains,
				Level: a.Level, Channel: a.Channel, Limit: min(cmp.Or(a.Limit, 30), 500)})
			if len(entries) == 0 {
				return agent.Output{Summary: "No log entry matches."}, err
			}
			summary := fmt.Sprintf("Log entries found: %d.", len(entries))
			if more {
				summary += " Earlier ones match too."
			}
			if err != nil {
				summary += " Not every log could be read: " + err.Error()
			}
			rows := make([][]string, len(entries))
			for i, e := range entries {
				if rows[i] = []string{"", e.Source, e.Level, e.Message}; !e.Time.IsZero() {
					rows[i][0] = e.Time.Local().Format(time.DateTime)
				}
			}
			return agent.Output{Summary: summary, Data: entries, Blocks: []block.Block{block.OfTable("", []string{"time", "log", "level", "message"}, rows)}}, nil
		}).ReadOnly().OnlyIf(func() bool { return len(sources) > 0 })
}
