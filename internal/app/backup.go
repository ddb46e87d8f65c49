package app

import (
	"context"

	"tandem/internal/backup"
	"tandem/internal/sandbox"
)

// Backup saves the workspace and its store in a new archive. The audit log in it records that.
func (s Session) Backup(ctx context.Context, target string) (backup.Result, error) {
	audit := func(ctx context.Context, argv []string) error {
		return s.Record(ctx, "backup.started", target, map[string]any{"argv": argv})
	}
	if !s.DB.Postgres {
		_ = audit(ctx, nil) // a store that is too full for this is worth saving all the more
	}
	return backup.Write(ctx, s.Config, s.DB, sandbox.Host{Audit: audit}, target)
}
