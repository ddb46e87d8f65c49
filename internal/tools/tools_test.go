package tools

import (
	"strings"
	"testing"

	"tandem/internal/gate"
	"tandem/internal/run"
)

func TestAModelIsToldWhatBecameOfARun(t *testing.T) {
	r := run.Run{ID: "r1", State: run.Stopped}
	r.Rollback = []run.Restoration{{Channel: "COR:SETI", State: "skipped"}}
	for _, c := range []struct {
		sequel    *run.Sequel
		first     string
		displaced bool
	}{
		{nil, "COR:SETI was not put back", true},
		{&run.Sequel{What: "undone", Run: "r2", By: "ada"}, "ada has since undone this run, in run r2.", false},
		{&run.Sequel{What: "undone", Run: "r2", By: "ada", Partly: true}, "ada has since undone this run in part", true},
	} {
		r.Sequel = c.sequel
		warnings := strings.Join(Outcome(r).Warnings, " ")
		if !strings.HasPrefix(warnings, c.first) || strings.Contains(warnings, "was not put back") != c.displaced {
			t.Errorf("after %v, the warnings are %q", c.sequel, warnings)
		}
	}
}

func TestAModelIsToldWhatARunWaitsFor(t *testing.T) {
	held := run.Run{ID: "r1", State: run.Waiting, WaitsFor: gate.OverBudget.New("the budget is used up")}
	if summary := Outcome(held).Summary; summary != "Run r1 is waiting, because the budget is used up" {
		t.Error(summary)
	}
}
