// Package security looks at how well a workspace is protected, and at what is known against its Python packages.
package security

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	sockets "github.com/shirou/gopsutil/v4/net"
	"github.com/shirou/gopsutil/v4/process"

	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/machine/limits"
	"tandem/internal/python"
	"tandem/internal/python/env"
	"tandem/internal/userfile"
)

// The verdicts of a finding.
const (
	OK   = "ok"
	Warn = "warning"
	Fail = "fault"
)

// A Finding is the verdict of one check on one thing.
type Finding struct {
	Check   string `json:"check"`
	Verdict string `json:"verdict" enum:"ok,warning,fault"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`

	// Repair applies the fix, where that is safe without a person's thought.
	Repair func() error `json:"-"`
}

// Check runs every check that needs no network.
func Check(ctx context.Context, c *config.Config, runner *python.Runner) []Finding {
	return slices.Concat(Permissions(c), Secrets(c), Listeners(ctx, c), Sandbox(ctx, c, runner), Packages(ctx, runner), Policy(c))
}

func orFine(check, fine string, found []Finding) []Finding {
	if len(found) == 0 {
		return []Finding{{Check: check, Verdict: OK, Message: fine}}
	}
	return found
}

// Permissions finds what any account on this host could change or, where it is private, read. A group may share a workspace.
func Permissions(c *config.Config) (found []Finding) {
	const check = "permissions"
	if runtime.GOOS == "windows" {
		return []Finding{{Check: check, Verdict: Warn, Message: "Tandem does not read Windows access lists", Fix: "See to it that other users can neither change the workspace nor read .tandem."}}
	}
	look := func(path string, barred fs.FileMode, harm string) {
		info, err := os.Stat(path)
		if err != nil || info.Mode().Perm()&barred == 0 {
			return
		}
		f := Finding{Check: check, Verdict: Fail, Message: fmt.Sprintf("any user can %s %s", harm, strings.TrimPrefix(path, c.Dir+"/")),
			Fix: "It is not this workspace's alone, so no repair touches it. Move it, or use chmod if nothing else needs that right."}
		if f.Repair = tighten(c.Dir, path, barred); f.Repair != nil {
			f.Fix = "`tandem security repair` takes that right away."
		}
		found = append(found, f)
	}
	for _, name := range []string{".", config.FileName, limits.FileName, "AGENT.md", env.LockFile, env.Folder} {
		look(c.Path(name), 0o002, "change")
	}
	for _, folder := range []string{"scripts", "skills", "modules"} {
		_ = filepath.WalkDir(c.Path(folder), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type()&fs.ModeSymlink == 0 {
				look(path, 0o002, "change")
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				found = append(found, Finding{Check: check, Verdict: Warn, Message: "not all could be checked: " + err.Error(), Fix: "Check again as a user who can read it."})
			}
			return nil
		})
	}
	for _, private := range []string{config.StateDir(c.Dir), c.Store.URL, c.Server.TLSKey} {
		if private != "" {
			look(c.Path(private), 0o007, "read")
		}
	}
	return orFine(check, "other users can neither change the settings and scripts nor read the store", found)
}

// tighten is the repair that takes rights away. It is nil for what lies or leads outside the workspace, and for a folder
// that is shared on purpose, as /tmp is: whoever can change the workspace could otherwise choose what is closed.
func tighten(dir, path string, barred fs.FileMode) func() error {
	name, _ := filepath.Rel(dir, path) // both are absolute
	within := func(do func(*os.Root, fs.FileMode) error) error {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		defer root.Close()
		info, err := root.Stat(name)
		if err != nil {
			return err
		} else if info.Mode()&fs.ModeSticky != 0 {
			return fs.ErrPermission
		}
		return do(root, info.Mode())
	}
	if within(func(*os.Root, fs.FileMode) error { return nil }) != nil {
		return nil
	}
	return func() error {
		return within(func(root *os.Root, mode fs.FileMode) error { return root.Chmod(name, mode&^barred) })
	}
}

// Secrets finds keys and passwords that stand in tandem.toml, and never repeats one.
func Secrets(c *config.Config) (found []Finding) {
	const check, fix = "secrets", "Move it to an environment variable (api_key_env, headers_env, url_env, TANDEM_STORE_URL), and change it."
	text, _ := userfile.Read(c.Path(config.FileName), 1) // it has just been loaded
	var headers []string
	for _, model := range c.Models {
		for name, value := range model.Headers {
			if name = strings.ToLower(name); value != "" && slices.ContainsFunc([]string{"auth", "key", "token", "secret", "cookie"}, func(word string) bool { return strings.Contains(name, word) }) {
				headers = append(headers, value)
			}
		}
	}
	for i, line := range strings.Split(text, "\n") {
		if fault.Redact(line) != line || slices.ContainsFunc(headers, func(value string) bool { return strings.Contains(line, value) }) {
			found = append(found, Finding{Check: check, Verdict: Fail, Message: fmt.Sprintf("%s line %d holds a key or a password", config.FileName, i+1), Fix: fix})
		}
	}
	return orFine(check, config.FileName+" holds nothing that looks like a key", found)
}

// Listeners finds where this workspace's server would listen, and where Tandem does listen now, beyond this host.
func Listeners(ctx context.Context, c *config.Config) (found []Finding) {
	const check = "listeners"
	judge := func(who, host, port string) {
		if ip, _ := netip.ParseAddr(host); host == "localhost" || ip.IsLoopback() {
			return
		}
		finding := Finding{Check: check, Verdict: Warn, Message: who + " " + net.JoinHostPort(host, port) + ", which other hosts can reach", Fix: "Limit who can reach it with a firewall."}
		if c.Server.TLSCert == "" {
			finding.Verdict, finding.Message = Fail, finding.Message+", and this workspace sets no TLS, so tokens travel in the clear"
			finding.Fix = "Set server.tls_cert and server.tls_key, or listen on 127.0.0.1 behind a proxy."
		}
		found = append(found, finding)
	}
	host, port, _ := net.SplitHostPort(c.Server.Listen) // the config has been checked
	judge("server.listen is", host, port)
	open, err := sockets.ConnectionsWithoutUidsWithContext(ctx, "tcp")
	if err != nil {
		found = append(found, Finding{Check: check, Verdict: Warn, Message: "this host's sockets cannot be listed: " + err.Error()})
	}
	for _, socket := range open {
		if socket.Status != "LISTEN" {
			continue
		}
		if name, _ := (&process.Process{Pid: socket.Pid}).NameWithContext(ctx); name == "tandem" { // another user's has no name here
			judge(fmt.Sprintf("process %d listens on", socket.Pid), socket.Laddr.IP, fmt.Sprint(socket.Laddr.Port))
		}
	}
	return orFine(check, "Tandem listens on loopback only", found)
}

// Policy states what is in force, and points out what has been loosened.
func Policy(c *config.Config) []Finding {
	const check = "policy"
	stances := c.Policy.ByAction()
	var all []string
	for _, action := range slices.Sorted(maps.Keys(stances)) {
		all = append(all, fmt.Sprintf("%s: %s", action, stances[action]))
	}
	found := []Finding{{Check: check, Verdict: OK, Message: fmt.Sprintf("%s; second_person: %t; read_only: %t", strings.Join(all, ", "), c.Approval.SecondPerson, c.Control.ReadOnly)}}
	for _, loose := range []struct {
		is           bool
		message, fix string
	}{
		{c.Policy.Install == config.Allow, "a model can have any package installed, and nobody is asked", `Set policy.install = "ask".`},
		{c.Policy.Code == config.Allow, "a model can change code, and nobody is asked", `Set policy.code = "ask".`},
		{!c.Env.WheelsOnly, "an install can run a package's own code outside the sandbox", "Set env.wheels_only = true."},
		{!c.Sandbox.Checks, "the early checks on scripts are off, though the sandbox still holds", "Set sandbox.checks = true."},
	} {
		if loose.is {
			found = append(found, Finding{Check: check, Verdict: Warn, Message: loose.message, Fix: loose.fix})
		}
	}
	return found
}
