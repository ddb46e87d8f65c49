package fault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestAFaultKeepsItsCodeThroughWrappingAndJSON(t *testing.T) {
	original := Usage.New("bad %w", io.EOF)
	whole := From(fmt.Errorf("action 2: %w", original.WithHint("Try %d.", 1)))
	if !errors.Is(whole, io.EOF) || original.Hint != Usage.Hint {
		t.Errorf("%+v lost its cause, or changed %+v", whole, original)
	}
	text, _ := json.Marshal(whole)
	var back *Error
	if err := json.Unmarshal(text, &back); err != nil || !errors.Is(back, Usage) || errors.Is(back, Cancelled) || back.Message != "action 2: bad EOF" || back.Hint != "Try 1." {
		t.Errorf("got %s (%v)", text, err)
	}
}

func TestAnyErrorBecomesAFault(t *testing.T) {
	if From(nil) != nil || !From(io.EOF).Is(Unexpected) || !From(fmt.Errorf("x: %w", context.Canceled)).Is(Cancelled) {
		t.Error("an error got the wrong code")
	}
}

func TestExitStatusesAreAsPublished(t *testing.T) {
	for kind, want := range map[Kind]int{Failed: 1, Conflict: 1, Invalid: 2, NotFound: 2, Refused: 3, Rejected: 4, Interrupted: 5} {
		if got := kind.ExitStatus(); got != want {
			t.Errorf("%s gives %d", kind, got)
		}
	}
}

func TestOnlyANearChoiceIsSuggested(t *testing.T) {
	for word, want := range map[string]string{"задержка": "", "ｄｗｅｌｌ": "", "stpes": "steps", "DWELL": "dwell", "max_eval": "max_evaluations", "colour": "", "": ""} {
		if want != "" {
			want = fmt.Sprintf(" (did you mean %q?)", want)
		}
		if got := DidYouMean(word, []string{"steps", "dwell", "max_evaluations"}); got != want {
			t.Errorf("%q gave %q", word, got)
		}
	}
}
