package agent

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tandem/internal/fault"
	"tandem/internal/llm"
)

func TestWarningsComeFirstAndAreNeverCut(t *testing.T) {
	var warnings []string
	for i := range 100 {
		warnings = append(warnings, fmt.Sprintf("BPM %d is stale.", i))
	}
	output := Output{Summary: "Done.", Data: map[string]any{"a": strings.Repeat("x", 99_000), "result": map[string]any{"warnings": warnings}}}
	for name, shorten := range map[string]func(int, Saver) string{"loop": output.Condensed, "MCP": output.Within} {
		var whole []byte
		text := shorten(500, func(content []byte) (string, error) {
			whole = content
			return "runs/r/all.json", nil
		})
		want := `{"summary":"Done.","warnings":["` + strings.Join(warnings, `","`) + `"],"whole":"runs/r/all.json","data":`
		if !strings.HasPrefix(text, want) || len(text) > len(want)+501 || string(whole) != output.Text() {
			t.Errorf("%s: %s", name, text)
		}
	}
}

func TestAHintWithinDataIsOneThatAModelCanFollow(t *testing.T) {
	text := Output{Data: []any{fault.Cancelled.New("by ada"), fault.Usage.New("no")}}.Text()
	if strings.Contains(text, "Start it again") || strings.Contains(text, "--help") || !strings.Contains(text, "do not start it again") {
		t.Error(text)
	}
}

func TestARequestOnALaterDaySaysItsDate(t *testing.T) {
	began := time.Date(2026, 3, 2, 23, 0, 0, 0, time.Local)
	var entries []Entry
	for _, hours := range []time.Duration{0, 2, 3} {
		entries = append(entries, Entry{Message: llm.Message{Role: llm.User, Text: "hi"}, Time: began.Add(hours * time.Hour)})
	}
	if got := dated(entries, began); got[0].Text != "hi" || !strings.HasSuffix(got[1].Text, "Tuesday 2026-03-03.") || got[2].Text != "hi" || entries[1].Text != "hi" {
		t.Errorf("%+v", got)
	}
}
