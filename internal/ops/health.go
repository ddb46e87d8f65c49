package ops

import (
	"context"

	"tandem/internal/access"
	"tandem/internal/doctor"
	"tandem/internal/security"
	"tandem/internal/system"
)

// An Examination picks the doctor's checks.
type Examination struct {
	Checks  []string `query:"check,explode" doc:"By default, all of them."`
	Fix     bool     `query:"fix" doc:"Make the repairs that are safe. It needs the operator role."`
	Project string   `query:"project" maxLength:"100" doc:"What its model calls count against."`
}

// Doctor examines the workspace.
var Doctor = define(Info{At: "POST /api/v1/doctor", ID: "doctor", Role: access.Agent, Tag: "health",
	Says: "Find what is wrong with the workspace", More: "It asks each model one short question."},
	func(ctx context.Context, s Session, in Examination) ([]doctor.Finding, error) {
		if err := s.Need(access.Operator, "make repairs"); err != nil && in.Fix {
			return nil, err
		}
		return doctor.Examine(ctx, s.Session, in.Project, in.Checks, in.Fix)
	})

// Topics picks parts of a report on the host.
type Topics struct {
	Topics []string `query:"topic,explode" doc:"By default, all of them."`
}

// System reports on the host, and on Tandem itself.
var System = define(Info{At: "GET /api/v1/system", ID: "get-system", Role: access.Viewer, Tag: "health", Says: "See how the host and Tandem are doing"},
	func(ctx context.Context, s Session, in Topics) (system.Report, error) {
		return s.System(ctx, in.Topics)
	})

// CheckSecurity audits what it finds, and changes nothing.
var CheckSecurity = define(Info{At: "GET /api/v1/security", ID: "check-security", Role: access.Viewer, Tag: "health",
	Says: "Check permissions, secrets, listeners, the sandbox and the policy", More: "Through a server it needs the admin role."},
	func(ctx context.Context, s Session, _ Nothing) ([]security.Finding, error) {
		if err := s.mayKnowWeaknesses(); err != nil {
			return nil, err
		}
		found, _, err := s.CheckSecurity(ctx, false)
		return found, err
	})

// Advisories says where known vulnerabilities are looked up.
type Advisories struct {
	Database string // a file of this host, in place of the configured source; no request can set it
}

// Scanned is what is known against the packages that confined code can import.
type Scanned struct {
	Packages        int                      `json:"packages"`
	Vulnerabilities []security.Vulnerability `json:"vulnerabilities"`
}

// ScanPackages looks the Python packages up.
var ScanPackages = define(Info{At: "GET /api/v1/security/packages", ID: "scan-packages", Role: access.Viewer, Tag: "health",
	Says: "Look the Python packages up in known vulnerabilities", More: "Through a server it needs the admin role."},
	func(ctx context.Context, s Session, in Advisories) (Scanned, error) {
		if err := s.mayKnowWeaknesses(); err != nil {
			return Scanned{}, err
		}
		found, packages, err := s.ScanPackages(ctx, in.Database)
		return Scanned{packages, found}, err
	})

// mayKnowWeaknesses keeps a list of a server's weak points from all but admins. At the workspace, anyone could look for themselves.
func (s Session) mayKnowWeaknesses() error {
	if s.Serving == nil {
		return nil
	}
	return s.Need(access.Admin, "see a server's weak points")
}
