package server

import (
	"bytes"
	"context"

	"github.com/danielgtaylor/huma/v2"

	"tandem/internal/access"
	"tandem/internal/metrics"
	"tandem/internal/ops"
)

func (s *Server) addMetrics() {
	type text struct {
		ContentType string `header:"Content-Type"`
		Body        []byte
	}
	o := route(s, ops.Info{At: "GET /metrics", ID: "get-metrics", Role: access.Viewer, Tag: "runs", Says: "Scrape the metrics of every worker, in Prometheus's format"},
		func(ctx context.Context, _ caller, _ *ops.Nothing) (*text, error) {
			var body bytes.Buffer
			err := metrics.Write(&body, s.app.DB.Read(ctx), s.app.Gate)
			return &text{metrics.ContentType, body.Bytes()}, err
		})
	o.Responses["200"].Content = map[string]*huma.MediaType{"text/plain": {Schema: &huma.Schema{Type: huma.TypeString}}}
}
