package server

import (
	"compress/gzip"
	"io"
	"net/http"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	swagger "github.com/swaggest/swgui/v5/static"
)

const (
	docsPage = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Tandem API</title>
<link rel="icon" href="/docs/favicon-32x32.png">
<link rel="stylesheet" href="/docs/swagger-ui.css">
<div id="docs"></div>
<script src="/docs/swagger-ui-bundle.js"></script>
<script src="/docs/start.js"></script>
</html>
`
	docsScript = `SwaggerUIBundle({url: "/openapi.json", dom_id: "#docs", deepLinking: true, validatorUrl: null, defaultModelsExpandDepth: 0});`
	docsPolicy = "default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"
)

// addDocs serves the OpenAPI document and Swagger UI from the binary, since control networks reach no CDN.
func (s *Server) addDocs() {
	text := func(pattern, mediaType string, content func() ([]byte, error)) {
		s.handlePublic(pattern, func(w http.ResponseWriter, _ *http.Request) {
			body, err := content()
			if err != nil {
				refuse(w, err)
				return
			}
			w.Header().Set("Content-Security-Policy", docsPolicy)
			w.Header().Set("Content-Type", mediaType)
			_, _ = w.Write(body) // the client has gone
		})
	}
	fixed := func(body string) func() ([]byte, error) { return func() ([]byte, error) { return []byte(body), nil } }
	text("GET /healthz", "application/json", fixed(`{"ok":true}`+"\n"))
	text("GET /openapi.json", "application/json", sync.OnceValues(s.api.OpenAPI().MarshalJSON))
	text("GET /docs", "text/html; charset=utf-8", fixed(docsPage))
	text("GET /docs/start.js", "text/javascript", fixed(docsScript))
	text("GET /docs/favicon-32x32.png", "image/png", func() ([]byte, error) { return swagger.FS.ReadFile("favicon-32x32.png") })
	text("GET /docs/swagger-ui-bundle.js", "text/javascript; charset=utf-8", unpacked("swagger-ui-bundle.js.gz"))
	text("GET /docs/swagger-ui.css", "text/css; charset=utf-8", unpacked("swagger-ui.css.gz"))
	s.api.OpenAPI().AddOperation(&huma.Operation{Method: http.MethodGet, Path: "/healthz", OperationID: "health", Tags: []string{"access"},
		Summary: "See that the server answers", Description: "It needs no token, and says nothing about the store or the machine.",
		Responses: map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{"application/json": {
			Schema: &huma.Schema{Type: huma.TypeObject, Required: []string{"ok"}, Properties: map[string]*huma.Schema{"ok": {Type: huma.TypeBoolean}}}}}}}})
}

// unpacked reads one of Swagger UI's files when it is first asked for.
func unpacked(name string) func() ([]byte, error) {
	return sync.OnceValues(func() ([]byte, error) {
		packed, err := swagger.FS.Open(name)
		if err != nil {
			return nil, err
		}
		defer packed.Close()
		plain, err := gzip.NewReader(packed)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(plain)
	})
}
