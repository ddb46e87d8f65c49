package agent

import (
	"strings"
	"testing"

	"tandem/internal/llm"
)

func TestACallThatEndsAtTheOutputLimitIsCutWhateverItsServerSays(t *testing.T) {
	const limit = 100
	for _, c := range []struct {
		arguments string
		used      int64
		cut       bool
	}{{`{"actions": [{"ty`, limit, true}, {`{"actions": [{"ty`, limit - 1, false}, {`{}`, limit, false}} {
		reply := llm.Reply{Message: llm.Message{Calls: []llm.Call{{Name: "propose_plan", Arguments: c.arguments}}}, Usage: llm.Usage{Output: c.used}}
		message := tidy(reply, limit, nil)
		if message.Cut != c.cut || strings.Contains(message.Calls[0].NotRun, "was cut") != c.cut {
			t.Errorf("%+v gave %+v", c, message)
		}
	}
}

func TestADigestKeepsItsNotesUntilNewOnesAreFinished(t *testing.T) {
	const earlier = "Q1 was at 70 A."
	for _, written := range []llm.Message{tidy(llm.Reply{Truncated: true}, 100, nil), {Text: " "}} {
		if notes := renewedNotes(earlier, written, 1000); !strings.HasPrefix(notes, earlier) {
			t.Errorf("after %q, the notes are %q", written.Text, notes)
		}
	}
	if notes := renewedNotes(earlier, llm.Message{Text: "Q1 is back."}, 1000); notes != "Q1 is back." {
		t.Errorf("the finished notes are %q", notes)
	}
}
