package server

import (
	"context"
	"io"
	"mime"
	"net/http"
	"path"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"tandem/internal/access"
	"tandem/internal/ops"
)

// artifactType is never one that a browser would execute: HTML and SVG are plain bytes.
func artifactType(name string) string {
	switch strings.ToLower(path.Ext(name)) {
	case ".png":
		return "image/png"
	case ".jpg", ".jpeg":
		return "image/jpeg"
	case ".json":
		return "application/json"
	case ".csv":
		return "text/csv; charset=utf-8"
	case ".txt", ".log", ".md":
		return "text/plain; charset=utf-8"
	}
	return "application/octet-stream"
}

func (s *Server) addArtifacts() {
	download := route(s, ops.Info{At: "GET /api/v1/runs/{id}/artifacts/{name}", ID: "get-artifact", Role: access.Viewer, Tag: "runs", Says: "Download an artifact"},
		func(ctx context.Context, c caller, in *struct {
			ID   string `path:"id"`
			Name string `path:"name"`
		}) (*huma.StreamResponse, error) {
			file, err := c.Artifact(ctx, in.ID, in.Name)
			return &huma.StreamResponse{Body: func(huma.Context) {
				defer file.Close()
				c.writer.Header().Set("Content-Type", artifactType(in.Name))
				c.writer.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": in.Name}))
				if _, err := io.Copy(c.writer, file); err != nil {
					panic(http.ErrAbortHandler) // so that a part is not taken for the whole
				}
			}}, err
		})
	download.Responses["200"] = &huma.Response{Description: "The file", Content: map[string]*huma.MediaType{"*/*": {}}}
}
