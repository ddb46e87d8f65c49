package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"os"
	"regexp"
	"slices"
	"time"

	"tandem/internal/agent"
	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/gate"
	"tandem/internal/machine/writer"
	"tandem/internal/run"
	"tandem/internal/security"
	"tandem/internal/store"
	"tandem/internal/system"
)

// config looks at all that tandem.toml names, since it has been read already.
func (x *examination) config(context.Context) {
	c := x.Config
	x.adopt(slices.Concat(security.Permissions(c), security.Secrets(c)))
	_, _, err := x.Loop.Prompt("")
	x.failed("the model's context", err)
	_, err = x.Loop.Skills()
	x.failed("skills", err)
	for _, name := range slices.Sorted(maps.Keys(c.Agents)) {
		_, err := x.Loop.Pick(c.Agents[name].Tools)
		if x.failed("agents."+name, err); c.Agents[name].ResultSchema != "" {
			_, err := agent.ReadSchema(c.Path(c.Agents[name].ResultSchema))
			x.failed("agents."+name, err)
		}
	}
	for _, secret := range [][2]string{{"logbook.password_env", c.Logbook.PasswordEnv}, {"server.sso.secret_env", c.Server.SSO.SecretEnv},
		{"server.webhook.url_env", c.Server.Webhook.URLEnv}, {"server.webhook.secret_env", c.Server.Webhook.SecretEnv},
		{"errors.webhook.url_env", c.Errors.Webhook.URLEnv}, {"errors.webhook.secret_env", c.Errors.Webhook.SecretEnv}} {
		if secret[1] != "" && os.Getenv(secret[1]) == "" {
			x.warn("Export it wherever Tandem runs.", "%s names %s, which is not set here", secret[0], secret[1])
		}
	}
	if c.Server.TLSCert != "" {
		x.certificate()
	}
	x.ignored()
	x.otherwise("%s is sound", config.FileName)
}

func (x *examination) certificate() {
	pair, err := tls.LoadX509KeyPair(x.Config.Path(x.Config.Server.TLSCert), x.Config.Path(x.Config.Server.TLSKey))
	switch {
	case err != nil:
		x.fail("Point server.tls_cert and server.tls_key at a certificate and its key, as PEM.", "the server's certificate cannot be used: %s", err)
	case time.Now().After(pair.Leaf.NotAfter):
		x.fail("Renew it.", "the server's certificate expired on %s", pair.Leaf.NotAfter.Format(time.DateOnly))
	case time.Until(pair.Leaf.NotAfter) < 14*24*time.Hour:
		x.warn("Renew it.", "the server's certificate expires on %s", pair.Leaf.NotAfter.Format(time.DateOnly))
	}
}

// ignored sees that a workspace which is a repository keeps its store out of it.
func (x *examination) ignored() {
	text, _ := os.ReadFile(x.Config.Path(".gitignore")) // with none, nothing is ignored
	if _, err := os.Stat(x.Config.Path(".git")); err != nil || regexp.MustCompile(`(?m)^(?:/|\*\*/)?\.tandem[/*]*\s*$`).Match(text) {
		return
	}
	x.warn("", ".gitignore lacks .tandem/, so the store could be committed")
	x.found[len(x.found)-1].Repair = func() error {
		root, err := os.OpenRoot(x.Config.Dir) // so that a link leads no write out of the workspace
		if err != nil {
			return err
		}
		defer root.Close()
		file, err := root.OpenFile(".gitignore", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o664)
		if err != nil {
			return err
		}
		_, err = file.WriteString("\n.tandem/\n")
		return errors.Join(err, file.Close())
	}
}

func (x *examination) store(ctx context.Context) {
	from, kind := x.DB.Read(ctx), "PostgreSQL"
	disk, unmeasured := system.DiskOf(ctx, x.Config.Dir)
	if unmeasured != nil {
		x.warn("Check the workspace's disk.", "its free room cannot be measured: %s", unmeasured)
	} else {
		x.space(disk)
	}
	if !x.DB.Postgres {
		kind = "SQLite"
		if x.Config.Store.URL == "" && slices.Contains([]string{"nfs", "smb", "smb2", "cifs", "afs"}, disk.Type) {
			x.fail("Set store.url to a path on a local disk, or to PostgreSQL.", "the store is on %s, where SQLite's locks do not hold", disk.Type)
		}
		if damage, err := store.Scalar[string](from, `PRAGMA quick_check(1)`); err != nil || damage != "ok" {
			x.fail("Restore a backup: see docs/operations.md.", "the store is damaged: %s", map[bool]any{true: err, false: damage}[err != nil])
			return
		}
	}
	if x.failed("it cannot be written", x.DB.Write(ctx, func(tx *store.Tx) error { return tx.Exec(`UPDATE audit_head SET seq = seq`) })) {
		return
	}
	head, err := gate.Verify(from, "")
	x.failed("", err)
	stops, err := x.Gate.Stops(x.Read(ctx))
	x.failed("", err)
	locks, err := writer.Locks(from)
	x.failed("", err)
	for _, stop := range stops {
		x.warn("When it is safe: `tandem release "+stop.ID+"`.", "a stop is in force (%s): %s", stop.Scope, stop.Reason)
	}
	locked := map[string][]string{}
	for _, lock := range locks {
		locked[lock.Run] = append(locked[lock.Run], lock.Channel)
	}
	for _, id := range slices.Sorted(maps.Keys(locked)) {
		if r, err := run.Brief(from, id); !x.failed("", err) && r.State.Ended() {
			x.fail("Look at the machine, then `tandem undo "+id+"` to go back or `tandem runs keep "+id+"` to stay.",
				"run %s ended %s, and still locks %s", id, r.State, block.Some(locked[id], ", "))
		}
	}
	budgets, err := x.Gate.Today(from)
	x.failed("", err)
	for _, m := range budgets {
		if m.Limit != nil && m.Used >= 0.9**m.Limit {
			x.warn("Wait for the next UTC day, or raise it in tandem.toml.", "the budget %s has used %s of %s", m.Label(), m.Amount(m.Used), m.Amount(*m.Limit))
		}
	}
	x.otherwise("%s can be written, and the %d entries of its audit log verify", kind, head.Entries)
}
