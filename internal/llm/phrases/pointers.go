package phrases

import (
	"cmp"
	"regexp"
	"runtime/debug"
	"sync"
)

// A pointer answers a request for what only a person may do, or only a command can.
type pointer struct {
	pattern *regexp.Regexp
	answer  string
}

const watchAdvice = "Nothing is being watched yet. Say `tell me if CHANNEL drops below NUMBER`, with the channel's own name and no units, " +
	"or use `tandem watches add`. `find WORDS` gives the name."

// listing fits the ways to ask for the things of a kind.
func listing(things string) string {
	return asking + `(?:available |installed |saved |current |configured )?(?:` + things + `)|` +
		`(?:what|which) (?:` + things + `)(?: (?:are|is|do (?:i|we|you) (?:have|use)|are you using))?(?: (?:there|available|installed|configured))?`
}

var pointers = sync.OnceValue(func() (all []pointer) {
	version := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok {
		version = cmp.Or(info.Main.Version, version)
	}
	for _, p := range [][2]string{
		{`(?:emergency |e-?)?stop(?: (?:it|now|everything|the \w+))*|abort|halt`, "Nothing has been stopped. `/stop` or `tandem stop` is the emergency stop."},
		{`(?:release|lift|clear|reset)(?: the)?(?: emergency)?(?: stop)?`, "Only a person lifts a stop: `tandem release`, or Release in the console's banner."},
		{`(?:approve|reject)(?: \S+)?`, "Only a person decides: `tandem approvals approve ID`, or `reject`, or their buttons in the console."},
		{`(?:run )?(?:the )?doctor|diagnose(?: \S+)?|what(?:'s| is) wrong|check (?:the |my )?(?:setup|config|workspace)`, "`tandem doctor` checks the workspace, and says how to mend it."},
		{`(?:make |take )?(?:a )?back ?up`, "`tandem backup` saves the workspace."},
		{`(?:save|take) (?:a )?snapshot(?: \S+)?`, "`tandem snapshots save FILE` saves the present settings."},
		{`(?:pip )?install \S+`, "`tandem env add PACKAGE` installs a Python package."},
		{`help|what can (?:you|i) do|` + listing(`commands|phrases|help`), Help},
		{asking + `(?:tandem(?:'s)? |your )?version(?: of tandem)?|(?:who|what) are you|` +
			`(?:what|which) version(?: of tandem)?(?: (?:are you|is this|is it|is tandem|am i|are we|do (?:i|we) have|is))?(?: (?:on|running|using|installed))?`,
			"This is Tandem " + version + ", as `tandem --version` says."},
		{listing(`(?:your |tandem(?:'s)? )?(?:config(?:uration)?|settings)(?: file)?`),
			"The settings are in tandem.toml. `tandem doctor config` checks them, `tandem manual reference/config` explains each, and `tandem status` shows what is in force."},
		{listing(`models?`), "No model is in use. `tandem manual models` says how to add one to tandem.toml."},
		{listing(`modules`), "`tandem modules list` lists the modules."},
		{listing(`procedures`), "`tandem procedures list` lists the procedures."},
		{listing(`(?:combined )?knobs`), "`tandem knobs list` lists the combined knobs."},
		{listing(`snapshots`), "`tandem snapshots list` lists the snapshots."},
		{listing(`displays`), "`tandem display` lists the displays."},
		{listing(`(?:python )?packages`), "`tandem env check` verifies the Python packages, and with `--json` lists them."},
		{listing(`tokens|users`), "`tandem tokens list` lists who has access."},
		{listing(`threads|conversations`), "`tandem threads` lists the conversations."},
		{listing(`agents|agent types`), "`tandem tasks agents` lists the agent types."},
		{listing(`tools|skills`), "Tools and skills are for a model. `tandem manual chat` describes them."},
		{listing(`audit(?: log| trail)?`), "`tandem audit list` shows the audit log."},
		{listing(`backlog`), "`tandem code list` lists the backlog."},
		{listing(`(?:safety )?limits`), "The limits are in safety_limits.toml. Ask for `limits of CHANNEL`, or use `tandem limits show CHANNEL`."},
		{listing(`manual|docs|documentation`), "`tandem manual` lists the manual's pages."},
	} {
		all = append(all, pointer{regexp.MustCompile(`(?i)^(?:please |can you |could you )*(?:` + p[0] + `)(?:,? please)?$`), p[1]})
	}
	return all
})

func pointerFor(text string) string {
	text = tidy(text)
	for _, p := range pointers() {
		if p.pattern.MatchString(text) {
			return p.answer
		}
	}
	if _, known := understand(text); !known && wantsWatch().MatchString(text) {
		return watchAdvice
	}
	return ""
}
