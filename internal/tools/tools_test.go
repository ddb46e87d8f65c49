package tools

import (
	"strings"
	"testing"

	"tandem/internal/fault"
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

func TestATracebackThatTheOutputLacksStillReachesTheModel(t *testing.T) {
	raised := fault.Exception{Type: "KeyError", Message: "'x'", Traceback: "Traceback (most recent call last):\nKeyError: 'x'"}
	failed := run.Run{ID: "r1", State: run.Failed, Error: fault.Usage.New("%s", raised).WithException(raised)}
	for _, result := range []string{`{"output": "before"}`, `{"output": "before\nTraceback (most recent call last):\nKeyError: 'x'"}`} {
		failed.Result = []byte(result)
		if told := Outcome(failed).Condensed(10_000, nil); strings.Count(told, "Traceback") != 1 || !strings.Contains(told, "before") {
			t.Error(told)
		}
	}
}
