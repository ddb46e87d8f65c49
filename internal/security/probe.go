package security

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"net"
	"os"
	"strings"

	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/python"
	"tandem/internal/sandbox"
)

//go:embed probe.py
var probe string

// Sandbox has confined code try what it must not be able to do, against this workspace's own files and a listener made for it.
func Sandbox(ctx context.Context, c *config.Config, runner *python.Runner) []Finding {
	const check = "sandbox"
	backend, breaches, err := tryOut(ctx, c, runner)
	switch {
	case err != nil:
		return []Finding{{Check: check, Verdict: Fail, Message: "no code can be run: " + err.Error(), Fix: fault.From(err).Hint}}
	case breaches != "":
		return []Finding{{Check: check, Verdict: Fail, Message: fmt.Sprintf("under %s, confined code could %s", backend, strings.ReplaceAll(breaches, "\n", ", ")),
			Fix: `Set policy.execute = "deny" until that is understood, and try the other sandbox.backend.`}}
	}
	held := Finding{Check: check, Verdict: OK, Message: backend + " held: code could not read the settings or the state, write elsewhere, connect or become root, and had limits"}
	if backend == sandbox.Landlock {
		held.Verdict, held.Message, held.Fix = Warn, held.Message+"; but it can tell which paths exist", "Install bubblewrap, and allow user namespaces."
	}
	return []Finding{held}
}

func tryOut(ctx context.Context, c *config.Config, runner *python.Runner) (backend, breaches string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", "", err
	}
	defer listener.Close()
	outside, err := os.MkdirTemp("", "tandem-outside")
	if err != nil {
		return "", "", err
	}
	defer os.RemoveAll(outside)
	if err := os.Chmod(outside, 0o777); err != nil { // so that only the sandbox stands in the way
		return "", "", err
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	var out bytes.Buffer
	backend, err = runner.Ask(ctx, probe, nil, &out, c.Path(config.FileName), config.StateDir(c.Dir), outside, port)
	return backend, strings.TrimSpace(out.String()), err
}
