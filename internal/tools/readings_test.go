package tools

import (
	"context"
	"fmt"
	"testing"

	"tandem/internal/agent"
	"tandem/internal/machine/channel"
)

func TestManyReadingsAreShownByFamilyWithEachAlarmApart(t *testing.T) {
	readings := []channel.Reading{{Channel: "DCCT", Value: channel.Number(300), Severity: channel.NoAlarm}}
	for i := range 61 {
		name := fmt.Sprintf("SR%02d%c-BPM-01:X", i, "CS"[i%2])
		readings = append(readings, channel.Reading{Channel: name, Value: channel.Number(float64(i%2*4 - 2)), Units: "mm", Severity: channel.NoAlarm})
	}
	readings[61].Severity = channel.Invalid
	blocks := readingBlocks(readings)
	const want = "[[SR*-BPM-01:X 60 0 2 -2 2 mm]] [[SR60C-BPM-01:X -2 mm INVALID] [DCCT 300  ]]"
	if got := fmt.Sprint(blocks[0].Table.Rows, blocks[1].Table.Rows); got != want {
		t.Error(got)
	}
}

func TestAChannelThatANameAndAPatternBothGiveCountsOnce(t *testing.T) {
	tool := GetParameter(func(context.Context, []string) ([]channel.Reading, error) {
		return []channel.Reading{{Channel: "B", Units: "first"}, {Channel: "A"}, {Channel: "B"}}, nil
	})
	output, err := tool.Run(t.Context(), agent.Call{Arguments: `{"channels": ["B", "?"]}`})
	if got, _ := output.Data.([]channel.Reading); len(got) != 2 || got[0].Units != "first" || got[1].Channel != "A" {
		t.Error(got, err)
	}
}
