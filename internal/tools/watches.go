package tools

import (
	"cmp"
	"context"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/llm"
	"tandem/internal/machine/channel"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/watch"
)

const watchGuide = `Add a watch, and return at once. Use it for "tell me if" and "every hour", and never a plan's wait. ` +
	`It is stored, fires once for each event, and the operator is told. A lost connection or an INVALID reading fires it too. ` +
	`Give channel (a pattern watches each) and one of above, below and equals; or every. ` +
	`With ask, each firing starts a diagnosis, which a person approves once. With remove, it removes the watch of that name that you added.`

// Watch adds or removes a watch, through a run that says who did.
func Watch() agent.Tool {
	tool := agent.Define("watch", watchGuide, func(_ context.Context, call agent.Call, a struct {
		Name       string   `json:"name" jsonschema:"Short, with no spaces."`
		Channel    string   `json:"channel,omitempty"`
		Above      *float64 `json:"above,omitempty"`
		Below      *float64 `json:"below,omitempty"`
		Equals     *spelt   `json:"equals,omitempty"`
		For        spelt    `json:"for,omitempty" jsonschema:"How long it must hold, such as 5s. Leave it out to catch brief events."`
		Hysteresis *float64 `json:"hysteresis,omitempty" jsonschema:"How far back past the bound ends the event; by default 1% of the bound."`
		Every      spelt    `json:"every,omitempty" jsonschema:"Such as 1h."`
		Ask        string   `json:"ask,omitempty" jsonschema:"What the diagnosis is to find out."`
		Firings    *int     `json:"firings,omitempty" jsonschema:"How many are diagnosed; by default 10."`
		Tokens     *int64   `json:"tokens,omitempty" jsonschema:"For all of them."`
		Expires    spelt    `json:"expires,omitempty" jsonschema:"When the diagnoses end; by default 24h."`
		Remove     bool     `json:"remove,omitempty"`
	}) (agent.Output, error) {
		if a.Remove {
			return handOver(call, watch.Change{Remove: a.Name}.Spec())
		}
		request := watch.Request{Name: a.Name, Channel: a.Channel, Above: a.Above, Below: a.Below, For: string(a.For), Hysteresis: a.Hysteresis,
			Every: string(a.Every), Ask: a.Ask, Firings: a.Firings, Tokens: a.Tokens, Expires: string(a.Expires)}
		if a.Equals != nil {
			request.Equals = channel.Text(string(*a.Equals))
		}
		r, err := call.Start(watch.Change{Add: &request}.Spec())
		if err != nil {
			return agent.Output{}, err
		}
		output := Outcome(r)
		if r.State == run.Rejected {
			output.Summary += ". The watch itself stands, and fires without a diagnosis."
		}
		output.Summary = cmp.Or(r.Reply, output.Summary)
		return output, nil
	})
	tool.Short = &llm.Tool{Name: tool.Name,
		Description: `For "tell me if" and "every hour": adds a lasting watch and returns at once. Never use a plan's wait for that. ` +
			`Also equals, for ("5s"), every ("1h"), ask (a question to diagnose at each firing), remove (true).`,
		Schema: agent.Compact(`{"type": "object", "required": ["name"], "additionalProperties": true, "properties": {
			"name": {"type": "string"}, "channel": {"type": "string"}, "above": {"type": "number"}, "below": {"type": "number"}}}`)}
	return tool
}

// spelt is text that a model may also write as a number or a boolean.
type spelt string

// UnmarshalJSON implements json.Unmarshaler.
func (s *spelt) UnmarshalJSON(data []byte) error {
	var value channel.Value
	err := value.UnmarshalJSON(data)
	*s = spelt(value.String())
	return err
}

// ReadWatches lists the watches, or shows one, or one firing.
func ReadWatches(watches *watch.Watches, db *store.DB) agent.Tool {
	const guide = "List the watches; with name, show one and its firings; with firing, show the minute before it and its diagnosis. " +
		"Findings that are unreviewed are a model's guess, so say that."
	return agent.Define("read_watches", guide, func(ctx context.Context, _ agent.Call, a struct {
		Name   string `json:"name,omitempty"`
		Firing string `json:"firing,omitempty" jsonschema:"Its id."`
	}) (agent.Output, error) {
		from := db.Read(ctx)
		if a.Firing != "" {
			f, err := watch.GetFiring(from, a.Firing)
			if err != nil {
				return agent.Output{}, err
			}
			return agent.Output{Summary: f.Line() + "; " + f.Diagnosis.Standing(), Data: f.Terse(), Blocks: f.Blocks()}, nil
		}
		if a.Name != "" {
			v, err := watches.Show(from, a.Name)
			if err != nil {
				return agent.Output{}, err
			}
			return agent.Output{Summary: strings.Join(v.Lines(), " "), Data: v.Terse(), Blocks: v.Blocks()}, nil
		}
		all, err := watches.List(from)
		if err != nil {
			return agent.Output{}, err
		}
		summary, err := watches.Summarise(from)
		output := agent.Output{Summary: cmp.Or(strings.Join(summary.Lines(), " "), "There are no watches.")}
		output.Blocks = append(output.Blocks, watch.WatchesTable(all))
		for i := range all {
			all[i] = all[i].Terse()
		}
		output.Data = all
		return output, err
	}).ReadOnly().OnDemand("watches, their firings and diagnoses")
}
