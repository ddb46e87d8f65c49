package config

import (
	"cmp"
	"errors"
)

// Archiver is the [archiver] table.
type Archiver struct {
	URL string `toml:"url" doc:"The Archiver Appliance's retrieval service."`
}

// Logbook is the [logbook] table: where reports are posted.
type Logbook struct {
	URL         string   `toml:"url" doc:"The Olog service."`
	Logbooks    []string `toml:"logbooks" doc:"The logbooks that an entry goes in."`
	Tags        []string `toml:"tags" doc:"Its tags."`
	User        string   `toml:"user" doc:"The account that posts."`
	PasswordEnv string   `toml:"password_env" doc:"The environment variable that holds its password."`
}

// Twin is the [twin] table: where plans are rehearsed.
type Twin struct {
	System    string            `toml:"system" doc:"sim, epics or tango. With none, plans are not rehearsed."`
	Env       map[string]string `toml:"env" doc:"The twin's address settings, such as EPICS_CA_ADDR_LIST. The live ones never apply to it."`
	Marker    string            `toml:"marker" doc:"A channel that only the twin serves. Needed unless the twin is the simulator."`
	Beam      string            `toml:"beam" doc:"The channel that shows the twin's beam."`
	BeamAbove float64           `toml:"beam_above" doc:"The beam is lost when that is no longer above this."`
	Settle    Duration          `toml:"settle" doc:"How long the twin takes to recompute after a write."`
}

func (c *Config) validateFacility() error {
	if c.Logbook.URL != "" && len(c.Logbook.Logbooks) == 0 {
		return errors.New("logbook needs a list of logbooks to post in")
	}
	return cmp.Or(webAddress("archiver.url", c.Archiver.URL), webAddress("logbook.url", c.Logbook.URL), c.Twin.validate())
}

func (t *Twin) validate() error {
	if t.System == "" && t.Env == nil && t.Marker == "" && t.Beam == "" && t.Settle.Duration == 0 {
		return nil
	}
	if err := oneOf("twin.system", &t.System, "sim", "epics", "tango"); err != nil {
		return err
	}
	if t.System != "sim" && (t.Marker == "" || len(t.Env) == 0) {
		return errors.New("a twin on " + t.System + " needs its own addresses in twin.env, and a twin.marker channel that only it serves")
	}
	return nil
}
