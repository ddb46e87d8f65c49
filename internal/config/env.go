package config

// Env is the [env] table: where Python packages come from.
type Env struct {
	UV         string `toml:"uv" doc:"The uv program."`
	Poetry     string `toml:"poetry" doc:"The Poetry program, for a workspace with a poetry.lock."`
	Index      string `toml:"index" doc:"The package index, if not the one that uv is set to."`
	Wheels     string `toml:"wheels" doc:"A folder of wheels to install from, with no network."`
	WheelsOnly bool   `toml:"wheels_only" doc:"Never build a package from source, which would run its code outside the sandbox."`
	OSV        string `toml:"osv" doc:"The OSV service, or the path of its downloaded PyPI database. If it is empty, installs are not looked up."`
}

func defaultEnv() Env {
	return Env{UV: "uv", Poetry: "poetry", WheelsOnly: true, OSV: PublicOSV}
}

// PublicOSV is the default of env.osv.
const PublicOSV = "https://api.osv.dev"
