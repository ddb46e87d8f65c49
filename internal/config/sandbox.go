package config

import (
	"cmp"
	"fmt"
	"time"
)

// Sandbox is the [sandbox] table.
type Sandbox struct {
	Python    string   `toml:"python" doc:"The Python that runs confined code."`
	Read      []string `toml:"read" doc:"Further folders that it may read."`
	Backend   string   `toml:"backend" doc:"bubblewrap or landlock; by default the first that works."`
	Timeout   Duration `toml:"timeout" doc:"The longest that it may run."`
	MemoryMB  int      `toml:"memory_mb" doc:"The memory of all its processes together, and the address space of each."`
	Processes int      `toml:"processes" doc:"The most processes and threads."`
	FileMB    int      `toml:"file_mb" doc:"The largest file that it may write."`
	DiskMB    int      `toml:"disk_mb" doc:"The most that all the files in its work folder may take."`
	OutputMB  int      `toml:"output_mb" doc:"The most that it may print."`

	Checks         bool     `toml:"checks" doc:"Check a script's imports and calls before it runs, for early and clear messages."`
	BlockedImports []string `toml:"blocked_imports" doc:"Modules that a script may not import."`
	AllowedImports []string `toml:"allowed_imports" doc:"If any are listed, the only ones that it may."`
	BlockedCalls   []string `toml:"blocked_calls" doc:"Functions that it may not call."`
}

func defaultSandbox() Sandbox {
	return Sandbox{Python: "python3", Timeout: Duration{2 * time.Minute}, MemoryMB: 2048, Processes: 64, FileMB: 512, DiskMB: 2048, OutputMB: 64, Checks: true,
		BlockedImports: []string{"socket", "subprocess", "ctypes", "epics", "caproto", "p4p", "pvaccess", "tango", "doocs4py", "pydoocs"},
		BlockedCalls:   []string{"eval", "exec", "os.system", "os.popen", "os.fork"}}
}

func (s *Sandbox) validate() error {
	if s.Backend != "" {
		if err := oneOf("sandbox.backend", &s.Backend, "bubblewrap", "landlock"); err != nil {
			return err
		}
	}
	return cmp.Or(enoughProcesses("sandbox.processes", s.Processes), positive("sandbox.timeout", s.Timeout.Seconds()), positive("sandbox.memory_mb", s.MemoryMB),
		positive("sandbox.file_mb", s.FileMB), positive("sandbox.disk_mb", s.DiskMB), positive("sandbox.output_mb", s.OutputMB))
}

func enoughProcesses(key string, count int) error {
	if count >= 16 {
		return nil
	}
	return fmt.Errorf("%s must be 16 or more, since setting the sandbox up takes a few threads", key)
}
