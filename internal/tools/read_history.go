package tools

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/block"
	"tandem/internal/block/picture"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/history"
	"tandem/internal/store"
)

// ReadHistory asks the archiver. The samples go to a file and a plot, and the model gets a summary.
func ReadHistory(read func(context.Context, history.Span) ([]history.Series, error)) agent.Tool {
	return agent.Define("read_history", "Summarise and plot archived values of channels. The samples are saved as a CSV file.",
		func(ctx context.Context, call agent.Call, a struct {
			Channels channel.Names    `json:"channels"`
			From     string           `json:"from,omitempty" jsonschema:"Such as \"8h\" for eight hours ago, \"yesterday 14:00\" or \"2026-03-01 14:00\"."`
			To       string           `json:"to,omitempty"`
			Bin      envelope.Seconds `json:"bin,omitempty" jsonschema:"Average over bins of this many seconds; use it for more than a day."`
		}) (agent.Output, error) {
			from, to, err := between(cmp.Or(a.From, "1h"), cmp.Or(a.To, "now"))
			if err != nil {
				return agent.Output{}, err
			}
			all, err := read(ctx, history.Span{Channels: a.Channels, From: from, To: to, Bin: float64(a.Bin)})
			if err != nil {
				return agent.Output{}, err
			}
			output, data := historyInWords(all)
			name, chart := store.NewID("history-"), history.Chart(all)
			var png bytes.Buffer
			if data.CSV, err = call.Save(name+".csv", history.CSV(all)); err == nil {
				err = picture.PNG(&png, "History", chart)
			}
			if err == nil {
				data.Plot, err = call.Save(name+".png", png.Bytes())
			}
			output.Images, output.Blocks = []string{data.Plot}, []block.Block{block.OfChart("History", chart)}
			return output, err
		}).ReadOnly()
}

// spokenOfMany is how many channels get a sentence, where there are too many for each to have one.
const spokenOfMany = 8

type historyData struct {
	CSV    string                              `json:"csv"`
	Plot   string                              `json:"plot"`
	Others map[string]map[string]channel.Value `json:"others,omitempty"`
}

// historyInWords also returns the output's data, which has yet to be given its files.
func historyInWords(all []history.Series) (agent.Output, *historyData) {
	data := &historyData{Others: map[string]map[string]channel.Value{}}
	output := agent.Output{Data: data}
	var sentences, missing []string
	var others []history.Series
	if len(all) > history.MostDrawn {
		sentences = []string{fmt.Sprintf("Of %d channels, these moved most for their noise. The data has the others.", len(all))}
		all, others = history.Foremost(all, spokenOfMany)
	}
	for _, series := range all {
		sentences = append(sentences, series.Summary().String())
	}
	for _, series := range others {
		if s := series.Summary(); s.First == nil {
			missing = append(missing, s.Channel)
		} else {
			data.Others[s.Channel] = map[string]channel.Value{"first": s.First.Value, "last": s.Last.Value}
		}
	}
	if len(missing) > 0 {
		output.Warnings = []string{fmt.Sprintf("No history (%d): %s.", len(missing), block.Some(missing, ", "))}
	}
	output.Summary = strings.Join(sentences, "\n")
	return output, data
}
