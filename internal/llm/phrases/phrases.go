// Package phrases stands in for a model. It knows a few fixed phrases, and turns
// them into the tool calls that a model would make.
package phrases

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"tandem/internal/llm"
	"tandem/internal/userfile"
)

// Help lists the phrases, in Markdown.
const Help = "No model is in use, so Tandem understands only fixed phrases:\n\n" +
	"- `read CHANNEL, ...`\n" +
	"- `find WORDS`\n" +
	"- `set CHANNEL to VALUE`\n" +
	"- `scan CHANNEL from A to B in N steps [dwell SECONDS] [reading CHANNEL, ...]`\n" +
	"- `correct the [horizontal|vertical] orbit [with CORRECTORS reading BPMS]`\n" +
	"- `log [errors|warnings] [since 2h] [containing WORDS]`\n" +
	"- `plot CHANNEL, ... [over 10m]`\n" +
	"- `history of CHANNEL, ... [since 2h]`\n" +
	"- `open display NAME [MACRO=VALUE ...]`\n" +
	"- `xtb FILE [opt] [cubes] [charge N] [uhf N] [in SOLVENT]`\n" +
	"- `cj FUEL in OXIDIZER [phi RATIO]`\n" +
	"- `tell me if CHANNEL drops below NUMBER [for 5s]`, or `rises above`\n" +
	"- `search for WORDS`, in notes, the logbook and past runs\n" +
	"- `undo [RUN]`\n" +
	"- `scripts`, `run SCRIPT.py`, `restore SNAPSHOT`\n" +
	"- `status`, `limits of CHANNEL`, `what changed in the last hour`, `how full is the disk` and other such questions"

// Provider is the llm.Provider of fixed phrases.
type Provider struct{}

// Send implements llm.Provider.
func (Provider) Send(_ context.Context, request llm.Request, _ func(string)) (llm.Reply, error) {
	last := request.Messages[len(request.Messages)-1]
	reply := llm.Message{Role: llm.Assistant, Text: "That is not a phrase that I know. " + Help}
	if last.Role == llm.ToolRole && !last.IsError && saysItAll(request) {
		reply.Text = "Done."
	} else if last.Role == llm.ToolRole {
		reply.Text = summary(last.Text)
	} else if answer := pointerFor(last.Text); answer != "" {
		reply.Text = answer
	} else if call, known := understand(last.Text); known && whenAbsent[call.Name] != "" && !offers(request, call.Name) {
		reply.Text = whenAbsent[call.Name]
	} else if known {
		reply.Text, reply.Calls = "", []llm.Call{call}
	} else if right := Correct(last.Text); right != "" {
		reply.Text = "That is not a phrase that I know. Did you mean `" + strings.ReplaceAll(right, "`", "") + "`?"
	}
	return llm.Reply{Message: reply}, nil
}

// whenAbsent answers a phrase whose tool is not on offer.
var whenAbsent = map[string]string{
	"read_history":  "History needs an archiver: set `archiver.url` in tandem.toml.",
	"search_memory": "`tandem search WORDS` searches notes, the logbook and past runs, and `find WORDS` finds channels.",
}

func offers(request llm.Request, tool string) bool {
	return slices.ContainsFunc(request.Tools, func(t llm.Tool) bool { return t.Name == tool })
}

// saysItAll reports whether the last tool has shown the person its whole summary already.
func saysItAll(request llm.Request) bool {
	if len(request.Messages) < 2 {
		return false
	}
	return slices.ContainsFunc(request.Messages[len(request.Messages)-2].Calls, func(call llm.Call) bool {
		return call.Name == "find_changes" || call.Name == "watch"
	})
}

// summary is the first field of a tool's result, which is there even if the rest was cut.
func summary(result string) string {
	decoder := json.NewDecoder(strings.NewReader(result))
	var token json.Token
	for range 3 { // the brace, the key, the value
		token, _ = decoder.Token()
	}
	text, _ := token.(string)
	return text
}

const number = `([-+]?[\d.]+(?:e[-+]?\d+)?)`

type object = map[string]any

// A phrase is a pattern, and the call that its groups make. A nil object means that it does not apply after all.
type phrase struct {
	pattern *regexp.Regexp
	tool    string
	make    func(whole string, groups []string) object
}

var phrases = sync.OnceValue(func() []phrase {
	compile := func(pattern string) *regexp.Regexp {
		return regexp.MustCompile(`(?i)^(?:please |can you |could you )*(?:` + pattern + `)(?:,? please)?$`)
	}
	return append(questions(compile), []phrase{
		{compile(`(?:undo|revert|roll ?back|put (?:it|that) back)(?: (?:that|it|(?:the )?last(?: \w+)?))?(?: (?:run )?(r\w{10}))?`), "undo_run",
			func(_ string, g []string) object { return object{"run": g[1]} }},
		{compile(`(?:(?:show|read|get)(?: me)? )?(?:the )?(?:(errors?|warnings?)(?: in the logs?)?|logs?(?: (errors?|warnings?))?)` +
			`(?: (?:since|for|in|from|over) (?:the )?(.+?))?(?: (?:containing|with|about|matching) (.+))?`), "read_log",
			func(_ string, g []string) object {
				return object{"level": strings.TrimSuffix(strings.ToLower(g[1]+g[2]), "s"), "from": g[3], "contains": strings.Fields(g[4])}
			}},
		{compile(`(?:(?:show|get|plot)(?: me)? )?(?:the )?history (?:of |for )?(.+?)(?: (?:since|for|in|from|over) (?:the )?(.+?))?(?: (?:to|until) (.+))?`), "read_history",
			func(_ string, g []string) object { return naming(g[1], object{"from": g[2], "to": g[3]}) }},
		{compile(`(?:plot|trend) (.+?)(?: (?:since|for|from|over) (?:the )?(.+))?`), "launch_display",
			func(_ string, g []string) object { return naming(g[1], object{"from": g[2]}) }},
		{compile(`(?:open|launch) (?:the )?display (\S+)(?: with)?((?:,? \w+=[^\s,]+)*)`), "launch_display",
			func(_ string, g []string) object {
				macros := object{}
				for _, pair := range list(g[2]) {
					name, value, _ := strings.Cut(pair, "=")
					macros[name] = value
				}
				return object{"display": g[1], "macros": macros}
			}},
		{compile(`(?:run )?xtb (?:on |for )?(\S+?)((?:,? (?:and |with )?(?:opt|optimi[sz]e|cubes|(?:charge|uhf) [-+]?\d+|in \w+))*)`), "run_xtb",
			func(_ string, g []string) object {
				arguments, words := object{"file": g[1]}, list(strings.ToLower(g[2]))
				for i := 0; i < len(words); i++ {
					switch words[i] {
					case "opt", "optimise", "optimize":
						arguments["opt"] = true
					case "cubes":
						arguments["cubes"] = true
					case "charge", "uhf", "in":
						if i++; i == len(words) {
							return nil
						}
						arguments[strings.Replace(words[i-1], "in", "solvent", 1)] = userfile.Scalar(words[i])
					}
				}
				return arguments
			}},
		{compile(`(?:run )?cj (?:(?:state )?(?:of|for) )?(\S+) (?:in|with|and) (\S+?)(?:,? (?:at )?phi (\S+))?`), "run_cj",
			func(_ string, g []string) object { return object{"fuel": g[1], "oxidizer": g[2], "phi": g[3]} }},
		{compile(`(?:correct|flatten|fix) (?:the )?(?:(horizontal|vertical) )?orbit(?: with (\S+),? (?:and )?reading (\S+))?`), "run_procedure",
			func(_ string, g []string) object {
				correctors, bpms := "SR*-PC-HSTR-01:SETI", "SR*-DI-EBPM-*:SA:X" // the simulator's
				if strings.EqualFold(g[1], "vertical") {                        // the simulator's last vertical corrector is not writable
					return verticalOrbit(g[2], g[3])
				}
				return orbit(cmp.Or(g[2], correctors), cmp.Or(g[3], bpms))
			}},
		{compile(`(?:set|write|put) (\S+)(?: to | ?= ?| )("[^"]*"|\S+)`), "propose_plan",
			func(whole string, g []string) object {
				if strings.EqualFold(g[2], "to") {
					return nil
				}
				value := userfile.Scalar(g[2])
				if strings.HasPrefix(g[2], `"`) {
					value = strings.Trim(g[2], `"`)
				}
				return plan(whole, object{"type": "write", "channel": g[1], "value": value})
			}},
		{compile(`(?:scan|sweep) (\S+) (?:from )?` + number + ` (?:to )?` + number + ` (?:in |with )?(\d+)(?: steps| points)?` +
			`(?:,? (?:with )?dwell(?: of)? ([\d.]+ ?(?:m?s)?))?(?:,? (?:and |while )?(?:read|reading|recording|against) (.+?))?` +
			`(?:,? (?:with )?dwell(?: of)? ([\d.]+ ?(?:m?s)?))?`), "propose_plan",
			func(whole string, g []string) object {
				scan := object{"type": "scan", "channel": g[1], "start": userfile.Scalar(g[2]), "stop": userfile.Scalar(g[3]),
					"steps": userfile.Scalar(g[4]), "read": list(g[6])}
				if dwell := g[5] + g[7]; dwell != "" {
					scan["dwell"] = dwell
				}
				return plan(whole, scan)
			}},
		{compile(`(?:read|get|show(?: me)?|what is|what's) (?:the value of )?(.+)`), "get_parameter",
			func(_ string, g []string) object { return naming(g[1], object{}) }},
		{compile(`search (?:(?:the )?(?:channels|catalog) for|for (?:the )?channels?) (.+)|search (?:for )?(\S*[:*]\S*)`), "search_device",
			func(_ string, g []string) object { return object{"query": g[1] + g[2]} }},
		{compile(`search (?:(?:the |my |our )?(?:logbook|notes|documents|docs|runs) for |for )?(.+)`), "search_memory",
			func(_ string, g []string) object { return object{"query": g[1]} }},
		{compile(`(?:find|plot|history of|list|look for|where (?:is|are)|read|get|show(?: me)?|what is|what's) (.+)`), "search_device",
			func(_ string, g []string) object { return object{"query": g[1]} }},
	}...)
})

func orbit(correctors, bpms any) object {
	return object{"name": "orbit_correction", "parameters": object{"correctors": correctors, "bpms": bpms, "range": 0.5}}
}

func verticalOrbit(correctors, bpms string) object {
	if correctors != "" {
		return orbit(correctors, bpms)
	}
	return orbit([]string{"SR[01]*-PC-VSTR-01:SETI", "SR2[0-3]*-PC-VSTR-01:SETI"}, "SR*-DI-EBPM-*:SA:Y")
}

func plan(description string, action object) object {
	return object{"description": description, "actions": []object{action}}
}

// naming adds channels to a call's arguments. It is nil for text that is plain words, which have to be searched for.
func naming(text string, arguments object) object {
	names := list(text)
	if len(names) > 1 && slices.ContainsFunc(names, func(name string) bool { return !strings.ContainsAny(name, ":/*_") }) {
		return nil
	}
	arguments["channels"] = names
	return arguments
}

func list(text string) []string {
	return slices.DeleteFunc(strings.Fields(strings.ReplaceAll(text, ",", " ")), func(word string) bool { return strings.EqualFold(word, "and") })
}

func tidy(text string) string {
	return strings.TrimRight(strings.Join(strings.Fields(strings.ReplaceAll(text, "’s ", "'s ")), " "), ".?! ")
}

func understand(text string) (llm.Call, bool) {
	text = tidy(text)
	for _, p := range phrases() {
		if groups := p.pattern.FindStringSubmatch(text); groups != nil {
			if arguments := p.make(text, groups); arguments != nil {
				encoded, _ := json.Marshal(arguments) // it holds only plain data
				return llm.Call{Name: p.tool, Arguments: string(encoded)}, true
			}
		}
	}
	return llm.Call{}, false
}
