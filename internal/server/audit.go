package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"tandem/internal/access"
	"tandem/internal/gate"
	"tandem/internal/ops"
)

func (s *Server) addAuditExport() {
	export := route(s, ops.Info{At: "GET /api/v1/audit/export", ID: "export-audit", Role: access.Viewer, Tag: "safety", Says: "Download the audit log, oldest first"},
		func(ctx context.Context, c caller, in *struct {
			ops.AuditSearch
			Format string `query:"format" default:"jsonl" enum:"jsonl,json,csv"`
		}) (*huma.StreamResponse, error) {
			return &huma.StreamResponse{Body: func(huma.Context) {
				c.writer.Header().Set("Content-Type", artifactType("."+in.Format))
				c.writer.Header().Set("Content-Disposition", "attachment; filename=audit."+in.Format)
				if gate.Export(ctx, c.writer, in.Format, in.Filter(), c.Audit) != nil {
					panic(http.ErrAbortHandler) // so that a part is not taken for the whole
				}
			}}, nil
		})
	export.Responses["200"] = &huma.Response{Description: "The file", Content: map[string]*huma.MediaType{"*/*": {}}}
}
