package ops

import (
	"context"
	"time"

	"tandem/internal/access"
	"tandem/internal/gate"
)

// AuditSearch is the input that picks audit entries.
type AuditSearch struct {
	Run      string    `query:"run"`
	Operator string    `query:"operator"`
	Action   string    `query:"action" doc:"An action, or the part of one before its dot."`
	Text     string    `query:"q" maxLength:"500" doc:"Words that must all stand in the entry, in any letter case."`
	Since    time.Time `query:"since"`
}

// Filter is the search as the gate takes it.
func (in AuditSearch) Filter() gate.AuditFilter {
	return gate.AuditFilter{Run: in.Run, Operator: in.Operator, Action: in.Action, Text: in.Text, Since: in.Since}
}

type auditPage struct {
	Limit  int   `query:"limit" default:"100" minimum:"1" maximum:"1000"`
	Before int64 `query:"before" minimum:"0" doc:"Only items whose seq is lower."`
	After  int64 `query:"after" minimum:"0" doc:"Only entries whose seq is higher."`
	Oldest bool  `query:"oldest" doc:"Oldest first."`
	AuditSearch
}

var listAudit = define(Info{At: "GET /api/v1/audit", ID: "list-audit", Role: access.Viewer, Tag: "safety",
	Says: "Read the audit log, newest first", Paged: true},
	func(ctx context.Context, s Session, in auditPage) ([]gate.Entry, error) {
		filter := in.Filter()
		filter.After, filter.Before, filter.Oldest, filter.Limit = in.After, in.Before, in.Oldest, in.Limit
		return gate.Entries(s.Read(ctx), filter)
	})

// Audit reads the audit log.
func (s Service) Audit(ctx context.Context, f gate.AuditFilter) ([]gate.Entry, error) {
	return listAudit.Call(ctx, s, auditPage{f.Limit, f.Before, f.After, f.Oldest, AuditSearch{f.Run, f.Operator, f.Action, f.Text, f.Since}})
}

type anchored struct {
	Anchor string `query:"anchor" maxLength:"64" doc:"A hash kept from earlier, which some entry must have."`
}

var verifyAudit = define(Info{At: "GET /api/v1/audit/verify", ID: "verify-audit", Role: access.Viewer, Tag: "safety", Says: "Verify the audit log's chain"},
	func(ctx context.Context, s Session, in anchored) (gate.Head, error) {
		return gate.Verify(s.DB.Read(ctx), in.Anchor)
	})

// VerifyAudit recomputes the chain.
func (s Service) VerifyAudit(ctx context.Context, anchor string) (gate.Head, error) {
	return verifyAudit.Call(ctx, s, anchored{anchor})
}
