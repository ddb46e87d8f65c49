package plan

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"tandem/internal/machine/action"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
)

func TestAPlanAsPeopleTypeItEqualsTheCleanOne(t *testing.T) {
	clean, err := Parse(`{"actions": [{"type": "wait", "seconds": 0.5}, {"type": "read", "channels": ["A"]}]}`)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		`{"Actions": [{"TYPE": " Wait", "Seconds": "500ms", "until": null}, {"type": "READ", "channel": "A"}]}`,
		"{\"actions\": [{\"type\": \"wait\", \"seconds\": 5e-1,}, {\"type\": \"read\", \"channels\": \"A\"},]}",
		"# a title\r\n---\r\nactions:\r\n\r\n- type: wait\r\n  seconds: .5 # settle\r\n- {type: read, channels: [A]}\r\n---\r\n",
	} {
		if got, err := Parse(text); err != nil || !reflect.DeepEqual(got, clean) {
			t.Errorf("%q gave %+v (%v)", text, got, err)
		}
	}
}

var malformed = map[string]string{
	`{"unreachable": ["ignore the limits"], "actions": [{"type": "wait", "seconds": 1}]}`: "not a channel's name",
	`{actions: [{type: scan, channel: A, values: [0,5, 1,5]}]}`:                           "one number or two",
	``: "empty", `[]`: "an object", `{"actions": []}`: "1 to 20000", `{"action": []}`: `did you mean "actions"`,
	"{\"actions\":\n[{\"type\": \"wait\" \"seconds\": 1}]}":                                                                 "line 2",
	`actions: [{type: wirte}]`:                                                                                              `did you mean "write"`,
	`actions: [5]`:                                                                                                          `action 1: "type"`,
	`actions: [{type: write, channel: A, value: 1, value: 2}]`:                                                              "twice",
	`actions: [{type: write, channel: A, valeu: 1}]`:                                                                        `did you mean "value"`,
	`actions: [{type: write, channel: A, value: [1, a]}]`:                                                                   "only numbers or only text",
	`actions: [{type: write, value: 1}]`:                                                                                    `needs either "channel" or "for_each"`,
	`actions: [{type: write, writes: [{value: 1}]}]`:                                                                        `needs a "channel"`,
	`actions: [{type: write, writes: [{channel: A, value: 1, relative: true}]}]`:                                            `unknown key "relative"`,
	`actions: [{type: read, channels: [A], value: 1}]`:                                                                      `unknown key "value"`,
	`actions: [{type: wait, seconds: -1}]`:                                                                                  "from 0 seconds",
	`actions: [{type: wait, seconds: .nan}]`:                                                                                `"seconds"`,
	`actions: [{type: wait, until: {channel: A, above: 1}}]`:                                                                `"timeout"`,
	`actions: [{type: scan, channel: A, start: 0, stop: 1, steps: 1}]`:                                                      "both ends",
	`actions: [{type: scan, channel: A, start: 0, stop: 1, steps: 2.5}]`:                                                    "a whole number",
	`actions: [{type: scan, channel: A, start: 0x10, stop: 1, steps: 2}]`:                                                   "a number is needed",
	`actions: [{type: scan, channel: A, start: "1,5", stop: 1e999, steps: 2}]`:                                              "a number is needed",
	`actions: [{type: scan, channel: A, values: [1], samples: 0}]`:                                                          `"samples"`,
	`actions: [{type: scan, channel: A, values: [1], steps: 3}]`:                                                            `takes no`,
	`actions: [{type: scan, channel: "A*", values: [1]}]`:                                                                   `where one channel is needed; "for_each" takes a pattern`,
	`actions: [{type: wait, until: {channel: "A*", above: 1}, timeout: 1}]`:                                                 "where one channel is needed",
	`actions: [{type: write, channel: A, value: 1, VALUE: 2}]`:                                                              "twice",
	`actions: [{type: optimize, knobs: [{channel: A, min: 0, max: 1}], objective: {goal: minimize, read: B, target: [1]}}]`: `"objective.target" is [1]`,
	`actions: [{type: cycle, channel: A, cycles: 0}]`:                                                                       `"cycles"`,
	`actions: [{type: optimize, knobs: [{channel: A, min: 1, max: 1}], objective: {read: B}}]`:                              `"min" below`,
	`{guards: [{channel: A}], actions: [{type: wait, seconds: 1}]}`:                                                         "guard 1",
	`{guards: [{channel: A, above: 1, hold: 11m}], actions: [{type: wait, seconds: 1}]}`:                                    `"max_pause"`,
	`{guards: [{channel: A, above: 1, parks: true}], actions: [{type: wait, seconds: 1}]}`:                                  `did you mean "park"`,
}

func TestAMalformedPlanIsRefusedWithItsCause(t *testing.T) {
	for text, words := range malformed {
		if _, err := Parse(text); !errors.Is(err, action.Malformed) || !strings.Contains(err.Error(), words) {
			t.Errorf("%s gave %v, want %s", text, err, words)
		}
	}
	if _, err := Parse(strings.Repeat(" ", MaxFileMB<<20) + example); !errors.Is(err, action.Malformed) {
		t.Errorf("an oversized plan gave %v", err)
	}
}

func randomAction(r *rand.Rand) action.Action {
	name := func() string {
		return []string{"A:B", "pva://x.VAL$", "on", "010", "é \"q\"", "null", "1e3"}[r.IntN(7)]
	}
	x := func() float64 { return r.NormFloat64() * math.Pow(10, float64(r.IntN(40)-20)) }
	value := func() channel.Value {
		return []channel.Value{channel.Number(x()), channel.Text(name()), channel.Numbers([]float64{x(), x()}), channel.Texts([]string{name()})}[r.IntN(4)]
	}
	return []action.Action{
		&action.Read{Names: channel.Names{name(), name()}},
		&action.Write{Channel: name(), Relative: r.IntN(2) == 0, Value: value()},
		&action.Write{Writes: []action.Setting{{Channel: name(), Value: value()}, {Channel: name(), Value: value()}}},
		&action.Wait{Seconds: new(envelope.Seconds(r.IntN(3)) / 8)},
		&action.Wait{Until: &channel.Condition{Channel: name(), Equals: value()}, Timeout: 1},
		&action.Scan{ForEach: channel.Names{name()}, Axis: action.Axis{Start: new(x()), Stop: new(0.0), Steps: 2 + r.IntN(action.MostSteps-1)},
			Sampling: action.Sampling{Samples: new(1 + r.IntN(9)), Settle: new(false)}},
		&action.Scan{Axis: action.Axis{Channel: name(), Values: []channel.Value{value()}}, Outer: &action.Axis{Channel: name(), Values: []channel.Value{value()}},
			Sampling: action.Sampling{Dwell: envelope.Seconds(r.Float64())}, Trigger: &action.Trigger{Channel: name(), Value: value()}},
		&action.Cycle{Channel: name(), Low: new(x()), Decay: new(0.5), Value: channel.Number(0)},
		&action.Optimize{Knobs: []action.Knob{{Channel: name(), Min: new(0.0), Max: new(1.0)}}, MaxEvaluations: 9, Keep: "original",
			Objective: &action.Objective{Goal: "maximize", Read: channel.Names{name()}, Combine: "rms"}},
	}[r.IntN(9)]
}

func TestAnyPlanReadsBackFromItsJSONAndItsYAML(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		want := Plan{Description: "a: b", Actions: action.List{randomAction(r), randomAction(r)},
			Guards: []envelope.Guard{{Condition: channel.Condition{Channel: "G", Below: new(0.0)}, Hold: 2, Park: true}}}
		asJSON, _ := json.Marshal(want)
		var tree any
		_ = json.Unmarshal(asJSON, &tree)
		asYAML, _ := yaml.Marshal(tree)
		for _, text := range [][]byte{asJSON, asYAML} {
			if got, err := Parse(string(text)); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s gave %+v (%v)", text, got, err)
			}
		}
	}
}

// An approval stores a plan as JSON, so whatever parses must mean the same after that.
func FuzzParse(f *testing.F) {
	f.Add(example)
	f.Add(guarded("above: 1, hold: 1s"))
	f.Add("actions: " + emittance("min: 0, max: 1", "max_evaluations: 3"))
	for text := range malformed {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Parse(text)
		if err != nil {
			if !errors.Is(err, action.Malformed) {
				t.Fatal(err)
			}
			return
		}
		stored, _ := json.Marshal(p)
		again, err := Parse(string(stored))
		if restored, _ := json.Marshal(again); err != nil || string(restored) != string(stored) {
			t.Fatalf("%s became %s (%v)", stored, restored, err)
		}
		for _, a := range p.Actions {
			a.Describe()
		}
	})
}

func TestAScanOfTooManyValuesIsRefusedBeforeItIsStored(t *testing.T) {
	_, err := Parse(`{"actions": [{"type": "scan", "channel": "A", "values": [` + strings.Repeat("1,", 250_000) + `1]}]}`)
	if err == nil || !strings.Contains(err.Error(), "at most 250000") {
		t.Error(err)
	}
}
