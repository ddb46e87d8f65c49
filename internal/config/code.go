package config

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// Code is the [code] table.
type Code struct {
	Repo      string   `toml:"repo" doc:"The repository; by default the one that holds the workspace."`
	Backlog   string   `toml:"backlog" doc:"The list of tasks; by default backlog.yaml or TODO.md."`
	Base      string   `toml:"base" doc:"The branch that work starts from; by default the one that is checked out."`
	Remote    string   `toml:"remote" doc:"Where branches are pushed."`
	Protected []string `toml:"protected" doc:"Further branches that are never written. Tandem writes only below agent/."`
	Allow     []string `toml:"allow" doc:"The paths that a change set may touch."`
	MaxFiles  int      `toml:"max_files" doc:"The most files in a change set."`
	MaxFileKB int      `toml:"max_file_kb" doc:"The largest file in one."`
	MaxKB     int      `toml:"max_kb" doc:"The most that its files hold together."`

	Test      string            `toml:"test" doc:"The command that tests a change; by default go test, pytest or npm test, where the repository has such tests."`
	Setup     string            `toml:"setup" doc:"A command that runs before it, also in the sandbox."`
	Lock      string            `toml:"lock" doc:"The file of pinned Python requirements. If it pins nothing, uv.lock or poetry.lock is used."`
	Read      []string          `toml:"read" doc:"Further toolchains and caches that they may read."`
	Env       map[string]string `toml:"env" doc:"Variables that they get."`
	Timeout   Duration          `toml:"timeout" doc:"The longest that each may run."`
	MemoryMB  int               `toml:"memory_mb" doc:"The memory of all their processes together, and the address space of each."`
	DiskMB    int               `toml:"disk_mb" doc:"The most that the checkout and all that they write may take."`
	Processes int               `toml:"processes" doc:"The most processes and threads."`

	Model    string         `toml:"model" doc:"The model that writes code, if not the default."`
	Energy   int            `toml:"energy" doc:"The most model calls plus tool calls for one task or attempt."`
	Tokens   int64          `toml:"tokens" doc:"The budget of one loop or improvement."`
	Fixes    int            `toml:"fixes" doc:"How often failing tests are handed back to the model."`
	Attempts int            `toml:"attempts" doc:"Attempts in each round of an improvement."`
	Rounds   int            `toml:"rounds" doc:"The most rounds."`
	Mix      map[string]int `toml:"mix" doc:"Each model's share of the attempts."`
}

func defaultCode() Code {
	return Code{Remote: "origin", Allow: []string{"**"}, MaxFiles: 50, MaxFileKB: 512, MaxKB: 2048,
		Lock: "requirements.txt", Timeout: Duration{10 * time.Minute}, MemoryMB: 8192, DiskMB: 16384, Processes: 512,
		Energy: 100, Tokens: 3_000_000, Fixes: 3, Attempts: 5, Rounds: 3}
}

func (c *Config) validateCode() error {
	code := c.Code
	faults := []error{c.knownModel("code.model", code.Model), positive("code.max_files", code.MaxFiles), positive("code.max_file_kb", code.MaxFileKB),
		positive("code.max_kb", code.MaxKB), positive("code.timeout", code.Timeout.Seconds()), positive("code.memory_mb", code.MemoryMB),
		positive("code.disk_mb", code.DiskMB),
		positive("code.energy", code.Energy), positive("code.tokens", float64(code.Tokens)), notNegative("code.fixes", &code.Fixes),
		positive("code.attempts", code.Attempts), positive("code.rounds", code.Rounds), enoughProcesses("code.processes", code.Processes)}
	for _, pattern := range slices.Concat(code.Allow, code.Protected) {
		if pattern == "" || !doublestar.ValidatePattern(pattern) {
			faults = append(faults, fmt.Errorf("%q in [code] is not a pattern such as src/**", pattern))
		}
	}
	for name, share := range code.Mix {
		faults = append(faults, c.knownModel("a key of code.mix", name), positive("code.mix."+name, share))
	}
	return cmp.Or(faults...)
}
