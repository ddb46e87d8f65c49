package server

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"tandem/internal/gate"
	"tandem/internal/server/access"
)

// AuditSearch is the input that picks audit entries.
type AuditSearch struct {
	Run      string    `query:"run"`
	Operator string    `query:"operator"`
	Action   string    `query:"action" doc:"An action, or the part of one before its dot."`
	Text     string    `query:"q" maxLength:"500" doc:"Words that must all stand in the entry, in any letter case."`
	Since    time.Time `query:"since"`
}

func (in AuditSearch) filter() gate.AuditFilter {
	return gate.AuditFilter{Run: in.Run, Operator: in.Operator, Action: in.Action, Text: in.Text, Since: in.Since}
}

func (s *Server) addAudit() {
	route(s, op{at: "GET /api/v1/audit", id: "list-audit", role: access.Viewer, tag: "safety", says: "Read the audit log, newest first"},
		func(ctx context.Context, c caller, in *struct {
			Paging
			After  int64 `query:"after" minimum:"0" doc:"Only entries whose seq is higher."`
			Oldest bool  `query:"oldest" doc:"Oldest first."`
			AuditSearch
		}) (*page[gate.Entry], error) {
			filter := in.filter()
			filter.After, filter.Before, filter.Oldest, filter.Limit = in.After, in.Before, in.Oldest, in.Limit+1
			found, err := c.Audit(ctx, filter)
			return pageOf(c, found, in.Limit, map[bool]string{true: "after", false: "before"}[in.Oldest], func(e gate.Entry) int64 { return e.Seq }), err
		})
	answer(s, op{at: "GET /api/v1/audit/verify", id: "verify-audit", role: access.Viewer, tag: "safety", says: "Verify the audit log's chain"},
		func(ctx context.Context, c caller, in *struct {
			Anchor string `query:"anchor" maxLength:"64" doc:"A hash kept from earlier, which some entry must have."`
		}) (gate.Head, error) {
			return c.VerifyAudit(ctx, in.Anchor)
		})
	export := route(s, op{at: "GET /api/v1/audit/export", id: "export-audit", role: access.Viewer, tag: "safety", says: "Download the audit log, oldest first"},
		func(ctx context.Context, c caller, in *struct {
			AuditSearch
			Format string `query:"format" default:"jsonl" enum:"jsonl,json,csv"`
		}) (*huma.StreamResponse, error) {
			return &huma.StreamResponse{Body: func(huma.Context) {
				c.writer.Header().Set("Content-Type", artifactType("."+in.Format))
				c.writer.Header().Set("Content-Disposition", "attachment; filename=audit."+in.Format)
				if gate.Export(ctx, c.writer, in.Format, in.filter(), c.Audit) != nil {
					panic(http.ErrAbortHandler) // so that a part is not taken for the whole
				}
			}}, nil
		})
	export.Responses["200"] = &huma.Response{Description: "The file", Content: map[string]*huma.MediaType{"*/*": {}}}
}
