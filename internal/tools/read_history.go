package tools

import (
	"bytes"
	"cmp"
	"context"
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
			var sentences []string
			for _, series := range all {
				sentences = append(sentences, series.Summary().String())
			}
			name, chart, files := store.NewID("history-"), history.Chart(all), map[string]string{}
			var png bytes.Buffer
			if files["csv"], err = call.Save(name+".csv", history.CSV(all)); err == nil {
				err = picture.PNG(&png, "History", chart)
			}
			if err == nil {
				files["plot"], err = call.Save(name+".png", png.Bytes())
			}
			return agent.Output{Summary: strings.Join(sentences, "\n"), Data: files, Images: []string{files["plot"]}, Blocks: []block.Block{block.OfChart("History", chart)}}, err
		}).ReadOnly()
}
