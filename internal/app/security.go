package app

import (
	"cmp"
	"context"
	"fmt"

	"tandem/internal/python"
	"tandem/internal/security"
)

// CheckSecurity audits what it finds. With repair, it first applies each safe fix, which is audited before it is made.
func (s Session) CheckSecurity(ctx context.Context, repair bool) (found []security.Finding, repaired []string, err error) {
	for _, finding := range security.Permissions(s.Config) {
		if !repair || finding.Repair == nil {
			continue
		}
		if err := s.Record(ctx, "security.repair", finding.Message, nil); err != nil {
			return nil, repaired, err
		}
		if finding.Repair() == nil { // the check reports one that stays
			repaired = append(repaired, finding.Message)
		}
	}
	found = security.Check(ctx, s.Config, s.Python)
	return found, repaired, s.Record(ctx, "security.checked", "the workspace's security", map[string]any{"findings": found})
}

// ScanPackages looks up every package that confined code can import, and audits what is known against them.
func (s Session) ScanPackages(ctx context.Context, database string) (found []security.Vulnerability, packages int, err error) {
	installed, err := s.Python.Inspect(ctx, python.Inspection{})
	if err == nil {
		found, err = security.Scan(ctx, s.Config, cmp.Or(database, s.Config.Env.OSV), installed.Packages)
	}
	if packages = len(installed.Packages); err == nil {
		err = s.Record(ctx, "security.scanned", fmt.Sprintf("%d vulnerabilities in %d packages", len(found), packages), map[string]any{"vulnerabilities": found})
	}
	return found, packages, err
}

func (a *App) advisories(ctx context.Context, versions map[string]string) ([]security.Vulnerability, error) {
	return security.Foresee(ctx, a.Config, versions)
}
