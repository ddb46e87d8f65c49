package cli

import (
	"context"

	"tandem/internal/app"
	"tandem/internal/config"
)

// load reads the config of the workspace that the flags and the environment name.
func (in *invocation) load() (*config.Config, error) {
	dir, err := config.Find(in.dir)
	if err != nil {
		return nil, err
	}
	return config.Load(dir)
}

// open opens the workspace, unless the command has already opened one of its own choosing.
func (in *invocation) open() (*app.App, error) {
	if in.app != nil {
		return in.app, nil
	}
	c, err := in.load()
	if err == nil {
		in.app, err = app.Open(c, in.kit)
	}
	return in.app, err
}

// connect returns the service that commands work through.
func (in *invocation) connect(context.Context) (app.Service, error) {
	workspace, err := in.open()
	if err != nil {
		return nil, err
	}
	return workspace.Console(), nil
}
