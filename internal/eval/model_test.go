package eval_test

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"tandem/internal/config"
	"tandem/internal/eval"
	"tandem/internal/llm"
)

type object = map[string]any

// A model plays a script. All that the script knows is what a real model is sent.
type model struct {
	t       *testing.T
	request llm.Request // the latest
	yield   func(llm.Message) bool
	next    func() (llm.Message, bool)
	calls   int
	trail   []string
}

// A script calls tools, and returns its answer.
type script func(m *model) object

// gaveUp unwinds a script.
type gaveUp struct{}

func play(t *testing.T, s script) *model {
	m := &model{t: t}
	next, stop := iter.Pull(func(yield func(llm.Message) bool) {
		defer func() {
			if p := recover(); p != nil && p != (gaveUp{}) {
				t.Errorf("the script failed: %v\n%s", p, strings.Join(m.trail, "\n"))
			}
		}()
		m.yield = yield
		m.call("give_result", object{"result": s(m)})
	})
	m.next = next
	t.Cleanup(stop)
	return m
}

func (m *model) Send(_ context.Context, request llm.Request, _ func(string)) (llm.Reply, error) {
	m.request = request
	message, more := m.next()
	if !more {
		message = llm.Message{Role: llm.Assistant, Text: "That is all."}
	}
	return llm.Reply{Message: message, Usage: llm.Usage{Input: 900, Output: 100}}, nil
}

// call returns the text of a tool's result.
func (m *model) call(tool string, arguments object) string {
	text, _ := json.Marshal(arguments)
	m.calls++
	if !m.yield(llm.Message{Role: llm.Assistant, Calls: []llm.Call{{ID: fmt.Sprint("call", m.calls), Name: tool, Arguments: string(text)}}}) {
		panic(gaveUp{})
	}
	result := m.request.Messages[len(m.request.Messages)-1].Text
	m.trail = append(m.trail, fmt.Sprintf("%s %s\n  %.1500s", tool, text, result))
	return result
}

// found is the groups of a pattern's first match.
func found(text, pattern string) []string {
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		panic(fmt.Sprintf("no %s in %.300s", pattern, text))
	}
	return match[1:]
}

func parsed(text string) float64 {
	x, err := strconv.ParseFloat(text, 64)
	if err != nil {
		panic(err)
	}
	return x
}

const decimal = `(-?\d+(?:\.\d+)?(?:e-?\d+)?)`

// asked is a word of the operator's request, and figure a number.
func (m *model) asked(pattern string) string   { return found(m.request.Messages[0].Text, pattern)[0] }
func (m *model) figure(pattern string) float64 { return parsed(m.asked(pattern)) }

// search is the channels that the catalog has for some words.
func (m *model) search(words string) (names []string) {
	var result struct{ Data struct{ Channels []string } }
	_ = json.Unmarshal([]byte(m.call("search_device", object{"query": words})), &result)
	for _, line := range result.Data.Channels {
		names = append(names, strings.Fields(line)[0])
	}
	return names
}

// inCell is the setpoint of a magnet in the cell that the request names.
func (m *model) inCell(what string) string {
	return m.search(what + " setpoint cell " + m.asked(`cell (\d+)`))[0]
}

func (m *model) get(name string) float64 {
	return parsed(found(m.call("get_parameter", object{"channels": name}), `= `+decimal)[0])
}

// numbers are the pairs of a channel and a number in the first object that a key has.
func numbers(text, key string) map[string]float64 {
	all := map[string]float64{}
	if err := json.Unmarshal([]byte(found(text, `"`+key+`":(\{[^{}]*\})`)[0]), &all); err != nil {
		panic(err)
	}
	return all
}

func (m *model) family(pattern string) map[string]float64 {
	return numbers(m.call("get_parameter", object{"channels": pattern}), "values")
}

// largest is the key whose value has the highest score.
func largest(all map[string]float64, score func(float64) float64) (key string) {
	for name, x := range all {
		if key == "" || score(x) > score(all[key]) {
			key = name
		}
	}
	return key
}

func itself(x float64) float64 { return x }

func (m *model) plan(actions ...object) string {
	return m.call("propose_plan", object{"description": "As asked", "actions": actions})
}

func isDone(result string) bool { return strings.Contains(result, `"state":"done"`) }

func write(name string, value any) object {
	return object{"type": "write", "channel": name, "value": value}
}

// A past is the summary of a channel's history.
type past struct {
	channel, lastAt string
	first, last     float64
}

func (m *model) history(from, to string, channels ...string) (all []past) {
	text := m.call("read_history", object{"channels": channels, "from": from, "to": to})
	pattern := regexp.MustCompile(`([A-Z0-9:_-]+): \d+ samples[^;]*; first ` + decimal + `[^;]*; last ` + decimal + `[^;]* at ([^;]+);`)
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		all = append(all, past{match[1], match[4], parsed(match[2]), parsed(match[3])})
	}
	return all
}

// sit has a provider take some tasks.
func sit(t *testing.T, provider llm.Provider, adjust func(*eval.Exam), tasks ...string) eval.Report {
	t.Helper()
	user, err := config.Parse("[agent]\nretries = 0\n[models.scripted]\nprovider = 'openai'\nmodel = 'scripted'\nbase_url = 'http://127.0.0.1:1'\ninput_usd = 10\noutput_usd = 10")
	if err != nil {
		t.Fatal(err)
	}
	exam, err := eval.New(user, "", map[string]func(llm.Endpoint) llm.Provider{"openai": func(llm.Endpoint) llm.Provider { return provider }})
	if err == nil {
		exam.Tasks, err = eval.Choose(tasks)
	}
	if err != nil {
		t.Fatal(err)
	}
	if exam.Seed = *seed; adjust != nil {
		adjust(exam)
	}
	report, err := exam.Run(t.Context(), func(eval.Result) {})
	if err != nil {
		t.Fatal(err)
	}
	return report
}
