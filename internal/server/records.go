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

// addRecords adds the routes that sum up or export what has happened.
func (s *Server) addRecords() {
	answer(s, op{at: "GET /api/v1/usage", id: "get-usage", role: access.Viewer, tag: "safety", says: "See what model calls have cost, by day, project and model"},
		func(ctx context.Context, _ caller, in *struct {
			Days int `query:"days" default:"30" minimum:"1" maximum:"366" doc:"Counting today. A day ends at midnight UTC."`
		}) ([]gate.Usage, error) {
			return gate.UsageSince(s.app.DB.Read(ctx), time.Now().UTC().AddDate(0, 0, 1-in.Days))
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
