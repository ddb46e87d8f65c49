package phrases

import (
	"regexp"
	"slices"
	"strings"

	"tandem/internal/fault"
)

// Openings are the words with which the phrases of Help begin.
var Openings = []string{"read", "find", "set", "scan", "log", "plot", "history", "open", "xtb", "cj", "undo", "run", "scripts", "status", "limits", "approvals", "runs", "system", "search", "tell"}

// asking is what people put before the thing that they want to see.
const asking = `(?:(?:show|tell|give|get)(?: me)? |list |check |report |what(?:'s| is| are) |how(?:'s| is| are) |(?:are|is) there )?(?:the |my |our |any |all )?`

// questions are about Tandem and its host. Each must match whole, so "the beam loss monitor's status" is still a search.
func questions(compile func(string) *regexp.Regexp) []phrase {
	const (
		amount = `(?: (?:usage|use|load|status|info|stats|space|left|free))*`
		have   = `(?: (?:is|are|do (?:we|i) have|have (?:we|i) got))?(?: (?:there|left|free|used|in use|available|being used))*`
		host   = `(?:system|host|computer)`
		period = `(?: (?:(?:since|in|over|during|for|from) )?(?:the )?(.+))?`
	)
	about := func(topic, pattern string) phrase {
		return phrase{compile(pattern), "system_status", func(string, []string) object { return object{"topic": topic} }}
	}
	start := func(g []string) string {
		since := strings.ToLower(strings.Join(g[1:], ""))
		if slices.Contains([]string{"recently", "lately", "this shift", "so far"}, since) {
			return ""
		}
		return since
	}
	view := func(name, pattern string) phrase {
		return phrase{compile(pattern), "read_records", func(_ string, g []string) object { return object{"view": name, "since": start(g)} }}
	}
	return []phrase{
		about("disk", `df|`+asking+`(?:free )?(?:dis[kc]s?|storage)`+amount+`|how (?:full|big) (?:is|are) (?:the |my |our )?dis[kc]s?|is (?:the |my )?dis[kc] full|`+
			`how much (?:free )?(?:dis[kc] space|dis[kc]|space|storage|room)`+have+`(?: on (?:the )?dis[kc])?|(?:are we|am i) (?:running )?(?:out of|low on) (?:dis[kc] space|dis[kc]|space)`),
		about("memory", `free|`+asking+`(?:free )?(?:memory|ram|swap)`+amount+`|how much (?:free )?(?:memory|ram)`+have+`|(?:are we|am i) (?:running )?(?:out of|low on) (?:memory|ram)`),
		about("processes", `top|ps|`+asking+`(?:running |top |busiest )?processes|(?:what|which) processes are running|`+
			`(?:what|who|which process)(?:'s| is) (?:using|eating|hogging) (?:all )?(?:the |my )?(?:most )?(?:cpu|memory|ram)`),
		about("cpu", asking+`(?:(?:cpus?|processor)`+amount+`|load average|`+host+` load)|how (?:busy|loaded) is (?:the |this )?(?:cpu|processor|`+host+`)|how many (?:cores|cpus)`+have),
		about("network", `ifconfig|`+asking+`(?:network(?: interfaces?)?`+amount+`|interfaces|ip(?: address(?:es)?)?)|is the network (?:up|ok|working)`),
		about("health", asking+`(?:tandem(?:'s)? |your )?health(?: check)?|(?:is tandem|are you) (?:ok|okay|healthy|alive|well|working)|how(?:'s| is| are) (?:tandem|you)(?: doing)?`),
		about("", asking+host+`(?: (?:status|info|information|health|resources|report|doing))?`),
		about("uptime", asking+`(?:`+host+`(?:'s)? )?up ?time|how long (?:has|have) (?:you|tandem|it|(?:the |this )`+host+`) been (?:up|running|on)`),
		{compile(`(?:what(?:'s| has| was| got)?(?: been)? changed|` +
			`(?:has|did) anything changed?|` + asking + `(?:recent |latest )?changes)` + period), "find_changes",
			func(_ string, g []string) object { return object{"since": start(g)} }},
		view("changes", `(?:what(?:'s| has| was| got)?(?: been)? written|what did (?:we|i|you) (?:change|write|do)|who (?:has )?(?:changed|wrote|touched) (?:what|anything)|`+
			asking+`(?:recent |latest )?(?:hand-?over(?: report)?|shift report))`+period+`|report`),
		{compile(asking + `(?:active |current )?alarms|(?:what(?:'s| is)|is anything) in alarm`), "list_alarms", func(string, []string) object { return object{} }},
		{compile(listing(`watches`) + `|what are you watching`), "read_watches", func(string, []string) object { return object{} }},
		watchPhrase(compile),
		view("errors", `(?:what (?:went|has gone|keeps going) wrong|what (?:has )?failed|did anything fail|`+asking+`(?:(?:recurring|tandem(?:'s)?|your) errors|error (?:patterns|report)|failures))`+period),
		view("approvals", asking+`(?:pending |open )?approvals(?: pending)?|(?:what(?:'s| is)|is anything) (?:pending|waiting(?: for (?:me|(?:my )?approval))?)|(?:what|does anything) needs? (?:my )?approval`),
		view("runs", asking+`(?:latest |recent |last |open )?(?:runs|tasks|jobs)|(?:what(?:'s| is)|is anything) running`),
		view("status", asking+`(?:status|locks|budgets?|(?:token )?usage)|what(?:'s| is) (?:going on|locked)|is (?:the (?:emergency )?stop on|anything locked)|`+
			`how (?:many tokens|much(?: budget)?) (?:(?:have|did) (?:we|i) (?:used?|spen[dt])|(?:is|are) left)(?: today)?`),
		{compile(`(?:` + asking + `limits?(?: of| for| on)?|how (?:far|high|low) can (?:i|we) (?:set|move)|(?:can|may) (?:i|we) write(?: to)?) (\S*[:/_]\S*)`), "read_records",
			func(_ string, g []string) object { return object{"view": "limits", "channel": g[1]} }},
		{compile(asking + `(?:available )?scripts|(?:what|which) scripts` + have), "list_scripts", func(string, []string) object { return object{} }},
		{compile(`(?:run|execute) (?:the )?(?:script )?(\S+\.py)((?: \S+)*)`), "run_script",
			func(_ string, g []string) object {
				return object{"name": strings.TrimPrefix(g[1], "scripts/"), "args": strings.Fields(g[2])}
			}},
		{compile(`restore (?:the )?(?:snapshot )?(\S+\.\w+)`), "restore_snapshot", func(_ string, g []string) object { return object{"file": g[1]} }},
	}
}

// Correct returns text with its first word spelt right, if only that keeps it from being a phrase, and else "".
func Correct(text string) string {
	first, rest, _ := strings.Cut(tidy(text), " ")
	if _, known := understand(text); known || pointerFor(text) != "" {
		return ""
	}
	if _, right, near := strings.Cut(fault.DidYouMean(first, Openings), `"`); near {
		text = strings.TrimSpace(strings.TrimSuffix(right, `"?)`) + " " + rest)
		if _, known := understand(text); known {
			return text
		}
	}
	return ""
}
