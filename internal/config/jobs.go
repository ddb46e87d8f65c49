package config

import (
	"cmp"
	"time"
)

// Jobs is the [jobs] table.
type Jobs struct {
	XTB      string   `toml:"xtb" doc:"The xtb program: a name on PATH, or a path."`
	Timeout  Duration `toml:"timeout" doc:"The longest that one job may run."`
	MemoryMB int      `toml:"memory_mb" doc:"The memory of all its processes together, and the address space of each."`
	Threads  int      `toml:"threads" doc:"The threads that xtb uses for one job."`
}

func defaultJobs() Jobs {
	return Jobs{XTB: "xtb", Timeout: Duration{time.Hour}, MemoryMB: 4096, Threads: 1}
}

func (j Jobs) validate() error {
	return cmp.Or(positive("jobs.timeout", j.Timeout.Seconds()), positive("jobs.memory_mb", j.MemoryMB), positive("jobs.threads", j.Threads))
}
