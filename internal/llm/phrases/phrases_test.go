package phrases

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tandem/internal/llm"
)

func TestEachPhraseMakesItsCall(t *testing.T) {
	for text, want := range map[string]string{
		"read A:B":                       `get_parameter {"channels":["A:B"]}`,
		"What is  A:B, c/d/e/f and G:*?": `get_parameter {"channels":["A:B","c/d/e/f","G:*"]}`,
		"what is the beam current":       `search_device {"query":"the beam current"}`,
		"Find horizontal correctors":     `search_device {"query":"horizontal correctors"}`,
		"please set A:B to -0.5.":        `"actions":[{"channel":"A:B","type":"write","value":-0.5}]`,
		"set A:B=Open":                   `"value":"Open"`,
		`set A:B to "5"`:                 `"value":"5"`,
		"set A:B to 0x10":                `"value":"0x10"`,
		"set A:B to 1,5":                 `"value":"1,5"`,
		"scan A:B from -1 to 1e0 in 21 steps dwell 0.1 reading X:1, X:2": `{"channel":"A:B","dwell":"0.1","read":["X:1","X:2"],"start":-1,"steps":21,"stop":1,"type":"scan"}`,
		"scan A:B 0 2 5 read X:1 with dwell 50 ms":                       `"dwell":"50 ms","read":["X:1"]`,
		"log": `read_log {"contains":[],"from":"","level":""}`,
		"show the log errors since 2h containing rf trip":       `{"contains":["rf","trip"],"from":"2h","level":"error"}`,
		"plot A:B and C:D over the last 10 minutes":             `launch_display {"channels":["A:B","C:D"],"from":"last 10 minutes"}`,
		"plot the beam current":                                 `search_device {"query":"the beam current"}`,
		"history of A:B since 2h":                               `read_history {"channels":["A:B"],"from":"2h","to":""}`,
		"plot the history of A:B from yesterday 14:00 to today": `read_history {"channels":["A:B"],"from":"yesterday 14:00","to":"today"}`,
		"open display magnet with P=Q1, N=2":                    `launch_display {"display":"magnet","macros":{"N":"2","P":"Q1"}}`,
		"undo":                                                  `undo_run {"run":""}`,
		"undo rabcde23456":                                      `undo_run {"run":"rabcde23456"}`,
	} {
		if call, _ := understand(text); !strings.Contains(call.Name+" "+call.Arguments, want) {
			t.Errorf("%q gives %s %s, without %s", text, call.Name, call.Arguments, want)
		}
	}
}

func TestWhatIsNotQuiteAPhraseProposesNothing(t *testing.T) {
	for _, text := range []string{"set A:B to 5 mA", "do not set A:B to 5", "set A:B", "set A:B to", "scan A:B from 1 to 2", "undo everything", "hello"} {
		reply, _ := Provider{}.Send(t.Context(), llm.Request{Messages: []llm.Message{{Role: llm.User, Text: text}}}, nil)
		if len(reply.Message.Calls) > 0 || !strings.Contains(reply.Message.Text, Help) {
			t.Errorf("%q gives %+v", text, reply.Message)
		}
	}
}

func TestAnyNumberIsProposedAsItWasTyped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := rapid.Float64().Draw(t, "x")
		typed, _ := json.Marshal(x)
		call, _ := understand("set A:B to " + string(typed))
		var p struct{ Actions []struct{ Value float64 } }
		if err := json.Unmarshal([]byte(call.Arguments), &p); err != nil || p.Actions[0].Value != x {
			t.Fatalf("%s became %s: %v", typed, call.Arguments, err)
		}
	})
}

func FuzzArgumentsAreJSON(f *testing.F) {
	f.Add(`set A:B to "x"`)
	f.Add("scan A from 1 to 2 in 3 steps reading B")
	f.Fuzz(func(t *testing.T, text string) {
		if call, known := understand(text); known && !json.Valid([]byte(call.Arguments)) {
			t.Fatalf("%q gives %q", text, call.Arguments)
		}
	})
}
