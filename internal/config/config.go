// Package config finds a workspace and reads its tandem.toml. Every key has a
// default, and a key that is not known is an error.
package config

import "time"

// Config is tandem.toml with its defaults applied. A doc tag describes its key to users.
type Config struct {
	Dir string `toml:"-"` // the workspace, as an absolute path

	Operator string               `toml:"operator" doc:"Who is at the console. TANDEM_OPERATOR overrides it; the default is the login name."`
	Model    string               `toml:"model" doc:"The default model. With none, Tandem understands fixed phrases."`
	Models   map[string]Model     `toml:"models"`
	Agent    Agent                `toml:"agent"`
	Agents   map[string]AgentType `toml:"agents"`
	Control  Control              `toml:"control"`
	Logs     map[string]Log       `toml:"logs"`
	Archiver Archiver             `toml:"archiver"`
	Logbook  Logbook              `toml:"logbook"`
	Twin     Twin                 `toml:"twin"`
	Displays map[string]Display   `toml:"displays"`
	Phoebus  Phoebus              `toml:"phoebus"`
	PyDM     PyDM                 `toml:"pydm"`
	Policy   Policy               `toml:"policy"`
	Approval Approval             `toml:"approval"`
	Budget   Budget               `toml:"budget"`
	Sandbox  Sandbox              `toml:"sandbox"`
	Jobs     Jobs                 `toml:"jobs"`
	Env      Env                  `toml:"env"`
	Code     Code                 `toml:"code"`
	Errors   Errors               `toml:"errors"`
	Store    Store                `toml:"store"`
	Server   Server               `toml:"server"`
	Console  Console              `toml:"console"`
}

// Agent is the [agent] table: how the loop runs.
type Agent struct {
	MaxIterations int      `toml:"max_iterations" doc:"The most model calls in one turn."`
	Context       []string `toml:"context" doc:"Folders whose .md and .txt files join AGENT.md in the prompt."`
	Documents     []string `toml:"documents" doc:"Folders of Markdown, text and HTML that are searched, and do not stand in the prompt."`
	Parallel      int      `toml:"parallel" doc:"The most subagents that one agent runs at a time."`
	Retries       int      `toml:"retries" doc:"How often a failed model call is tried again."`
	IdleTimeout   Duration `toml:"idle_timeout" doc:"The longest that one model call may go without writing or thinking."`
	Suggest       bool     `toml:"suggest" doc:"The chat also asks the model what you may want next, at the cost of a small call after each turn."`
	RepeatLimit   int      `toml:"repeat_limit" doc:"This many identical tool calls in a row stop a conversation."`
	ErrorLimit    int      `toml:"error_limit" doc:"This many failed tool calls in a row stop a conversation, and this many runs in a row whose model failed stop a project."`
}

// UsualDocuments are the folders that are searched by default. They need not exist.
func UsualDocuments() []string { return []string{"docs", "notes"} }

// AgentType is one [agents.NAME] table.
type AgentType struct {
	Description string   `toml:"description" json:"description" doc:"What this agent is for."`
	Prompt      string   `toml:"prompt" json:"prompt" doc:"Its instructions."`
	Tools       []string `toml:"tools" json:"tools" doc:"The tools that it may call."`
	Model       string   `toml:"model" json:"model,omitempty" doc:"Its model, if not the default."`

	ResultSchema string `toml:"result_schema" json:"result_schema,omitempty" doc:"A JSON Schema file that its results must fit."`
}

// Control is the [control] table.
type Control struct {
	System   string   `toml:"system" doc:"The system of names without a scheme: sim, epics, tango or doocs."`
	Catalog  []string `toml:"catalog" doc:"Lists of channels to search."`
	Timeout  Duration `toml:"timeout" doc:"For connecting and reading, and for writes whose limits give no timeout."`
	ReadOnly bool     `toml:"read_only" doc:"Plans are checked and shown, and no driver can write."`
	Charset  string   `toml:"charset" doc:"Of the control system's own text and .db files, such as iso-8859-1."`

	Settings      []string `toml:"settings" doc:"Names and patterns of the channels that count as settings, besides the writable ones."`
	BaselineEvery Duration `toml:"baseline_every" doc:"How often a server, a worker or an open chat records the settings; 0s for never."`

	DOOCSPython string `toml:"doocs_python" doc:"The Python that has the site's pydoocs or doocs4py."`
}

// Log is one [logs.NAME] table: a source for read_log.
type Log struct {
	Type string `toml:"type" doc:"text, jsonl, olog or alarm; by default a file's extension decides. caPutLog's lines are read in any file."`
	Path string `toml:"path" doc:"A file, or a pattern for several."`
	URL  string `toml:"url" doc:"The service, for olog and alarm."`
}

// Stance is what policy says about one kind of action.
type Stance string

// The stances.
const (
	Allow Stance = "allow"
	Ask   Stance = "ask"
	Deny  Stance = "deny"
)

// Policy is the [policy] table.
type Policy struct {
	Write   Stance `toml:"write" doc:"Writes to the machine. allow applies to the simulator only."`
	Execute Stance `toml:"execute" doc:"Code in the sandbox."`
	Job     Stance `toml:"job" doc:"Chemistry jobs."`
	Install Stance `toml:"install" doc:"Installing Python packages."`
	Display Stance `toml:"display" doc:"Opening a display."`
	Logbook Stance `toml:"logbook" doc:"Posting to the logbook."`
	Code    Stance `toml:"code" doc:"Changing a repository."`
}

// ByAction maps each kind of action to its stance.
func (p Policy) ByAction() map[string]Stance {
	return map[string]Stance{"write": p.Write, "execute": p.Execute, "job": p.Job, "install": p.Install,
		"display": p.Display, "logbook": p.Logbook, "code": p.Code}
}

// Approval is the [approval] table.
type Approval struct {
	Timeout      Duration `toml:"timeout" doc:"How long an approval waits for a decision, and then for its work to start."`
	SecondPerson bool     `toml:"second_person" doc:"Deciding needs a personal token, and not the asker's or editor's."`
}

// Allowance is a set of limits on spending. Nil is no limit; 0 allows nothing.
type Allowance struct {
	DailyTokens  *int64   `toml:"daily_tokens" json:"daily_tokens,omitempty" minimum:"0" doc:"Tokens in one UTC day."`
	ThreadTokens *int64   `toml:"thread_tokens" json:"thread_tokens,omitempty" minimum:"0" doc:"Tokens in one conversation."`
	DailyUSD     *float64 `toml:"daily_usd" json:"daily_usd,omitempty" minimum:"0" doc:"Dollars in one UTC day."`
	ThreadUSD    *float64 `toml:"thread_usd" json:"thread_usd,omitempty" minimum:"0" doc:"Dollars in one conversation."`
}

// Budget is the [budget] table. Every allowance that applies to a call must hold.
type Budget struct {
	Allowance
	Projects map[string]Allowance `toml:"projects"`
	Agents   map[string]Allowance `toml:"agents"`
}

// Store is the [store] table.
type Store struct {
	URL   string   `toml:"url" doc:"A PostgreSQL URL or a local path. TANDEM_STORE_URL overrides it."`
	Lease Duration `toml:"lease" doc:"How long a silent process keeps its runs."`
}

// Default is the config of an empty tandem.toml.
func Default() Config {
	return Config{
		Agent:    Agent{Documents: UsualDocuments(), MaxIterations: 20, Parallel: 4, Retries: 4, IdleTimeout: Duration{5 * time.Minute}, RepeatLimit: 4, ErrorLimit: 6},
		Control:  Control{System: "sim", Timeout: Duration{2 * time.Second}, Charset: "utf-8", BaselineEvery: Duration{5 * time.Minute}, DOOCSPython: "python3"},
		PyDM:     PyDM{Command: []string{"pydm"}},
		Policy:   Policy{Write: Ask, Execute: Allow, Job: Allow, Install: Ask, Display: Ask, Logbook: Ask, Code: Ask},
		Approval: Approval{Timeout: Duration{30 * time.Minute}},
		Budget:   Budget{Allowance: Allowance{DailyTokens: new(int64(5_000_000)), ThreadTokens: new(int64(1_000_000))}},
		Store:    Store{Lease: Duration{20 * time.Second}},
		Server:   defaultServer(),
		Sandbox:  defaultSandbox(),
		Code:     defaultCode(),
		Jobs:     defaultJobs(),
		Env:      defaultEnv(),
	}
}
