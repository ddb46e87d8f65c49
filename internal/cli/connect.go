package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/ops"
	"tandem/internal/server/remote"
)

// load reads the config of the workspace that the flags and the environment name.
func (in *invocation) load() (*config.Config, error) {
	dir, err := in.findWorkspace()
	if err != nil {
		return nil, err
	}
	c, err := config.Load(dir)
	switch {
	case err != nil:
	case in.inRepository:
		err = in.adoptModel(c)
	case in.isAmong(startsCoding) && in.flag("base-url") != "":
		err = fault.Usage.New("--base-url is for a repository with no workspace").WithHint("Give the model a base_url in %s.", c.Path(config.FileName))
	case in.isAmong(startsCoding):
		c.Code.Model = cmp.Or(os.Getenv("TANDEM_MODEL"), c.Code.Model)
	}
	return c, err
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
	if err == nil && in.running != nil && in.running.CommandPath() != "tandem stop" { // a stop waits for nothing
		in.app.RememberCrashes(in.running.Context())
	}
	return in.app, err
}

// serverURL is the server that commands work through, or "". A workspace that the command line
// names, or that the command has opened itself, never gives way to the environment's server.
func (in *invocation) serverURL() string {
	if in.dir != "" || in.app != nil {
		return in.server
	}
	return cmp.Or(in.server, os.Getenv("TANDEM_SERVER"))
}

func (in *invocation) secret() string {
	return strings.TrimSpace(cmp.Or(in.token, os.Getenv("TANDEM_TOKEN")))
}

func (in *invocation) dial() (*remote.Client, error) {
	return remote.New(in.serverURL(), in.secret(), os.Getenv("TANDEM_CA_FILE"))
}

// openHere is open for a command that cannot work through a server.
func (in *invocation) openHere() (*app.App, error) {
	if in.server != "" {
		return nil, fault.Usage.New("this command works on the files of this host, and cannot take --server")
	}
	return in.open()
}

// connect returns the service that commands work through: a server's, or else the workspace's,
// as the holder of the token if there is one.
func (in *invocation) connect(ctx context.Context) (ops.Service, error) {
	if in.serverURL() == "" || in.app != nil {
		return in.connectHere(ctx)
	}
	client, err := in.dial()
	if err != nil {
		return ops.Service{}, err
	}
	return client.Service, nil
}

func (in *invocation) connectHere(ctx context.Context) (ops.Service, error) {
	workspace, err := in.openHere()
	if err != nil {
		return ops.Service{}, err
	}
	if in.secret() == "" || in.demo {
		return ops.Console(workspace), nil
	}
	return holder(ctx, workspace, in.secret())
}

func holder(ctx context.Context, workspace *app.App, secret string) (ops.Service, error) {
	id, err := (&access.Keys{DB: workspace.DB}).Identify(ctx, secret)
	id.Login += " as " + app.Login()
	return ops.As(workspace, id), err
}

// connectToStop is connect, except that at a workspace no token holds up a stop: one that the
// store does not confirm at once is left out.
func (in *invocation) connectToStop(ctx context.Context) (ops.Service, error) {
	if in.serverURL() != "" || in.secret() == "" {
		return in.connect(ctx)
	}
	workspace, err := in.open()
	if err != nil {
		return ops.Service{}, err
	}
	confirmed := make(chan ops.Service, 1)
	go func() {
		if session, err := holder(ctx, workspace, in.secret()); err == nil {
			confirmed <- session
		} else {
			confirmed <- ops.Console(workspace)
		}
	}()
	select {
	case service := <-confirmed:
		return service, nil
	case <-time.After(200 * time.Millisecond):
		return ops.Console(workspace), nil
	}
}

// connectNear is connect for a command that is about the host as much as the workspace. Inside a
// workspace it stays there, unless the command line itself names a server.
func (in *invocation) connectNear(ctx context.Context) (ops.Service, error) {
	if _, err := config.Find(in.dir); in.server == "" && !errors.Is(err, config.NoWorkspace) {
		return in.connectHere(ctx)
	}
	return in.connect(ctx)
}
