package tools

import (
	"fmt"
	"strings"
	"testing"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/history"
)

func TestTheHistoryOfManyChannelsIsShortAndNamesWhatMovedOrIsMissing(t *testing.T) {
	all := []history.Series{{Channel: "ABSENT", Err: history.NotArchived.New("it is not archived")}}
	for i := range 173 {
		all = append(all, history.Series{Channel: fmt.Sprint("BPM", i), Samples: []history.Sample{{Value: channel.Number(1)}, {Value: channel.Number(1)}}})
	}
	all[100].Samples[1].Value = channel.Number(5)
	output, _ := historyInWords(all)
	text := output.Condensed(24_000, func([]byte) (string, error) { return "whole.json", nil })
	if !strings.Contains(text, `others.\nBPM99: 2 samples`) || !strings.Contains(text, "No history (1): ABSENT") || len(text) > 4000 {
		t.Errorf("%d bytes: %s", len(text), text)
	}
}
