package server

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"io/fs"
	"net/http"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"tandem/internal/access"
	"tandem/internal/gate"
	"tandem/internal/ops"
	"tandem/internal/run"
)

const (
	consolePath = "/console/"

	// consolePolicy lets the console load only its own files, and turn no string into markup or script.
	consolePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

	unbuiltPage = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>Tandem</title>
<h1>This Tandem was compiled without its console</h1>
<p>In the repository, run <code>go generate ./web</code>, which needs Node.js, and compile it again.
<p>The <a href="/docs">API</a> works as it is.
</html>
`
)

// An Overview is what a console asks for every few seconds, also to learn that the server still answers.
type Overview struct {
	Workspace string    `json:"workspace" doc:"The name of its folder."`
	Version   string    `json:"version"`
	Time      time.Time `json:"time" doc:"The server's clock, by which approvals expire."`
	LastEvent int64     `json:"last_event" doc:"The newest event's seq."`
	Pending   int       `json:"pending" doc:"How many approvals wait for a person."`
	Archiver  bool      `json:"archiver" doc:"Channels' history can be read."`
}

func (s *Server) addConsole() {
	s.handlePublic("GET /{$}", http.RedirectHandler(consolePath, http.StatusFound).ServeHTTP)
	s.handlePublic("GET "+consolePath, (&bundle{files: s.bundle}).ServeHTTP)
	route(s, ops.Info{At: "GET /api/v1/overview", ID: "get-overview", Role: access.Viewer, Tag: "events", Says: "See the server's clock, and where its events stand"},
		func(ctx context.Context, _ caller, _ *ops.Nothing) (*ops.Document[Overview], error) {
			from, c := s.app.DB.Read(ctx), s.app.Config
			var err error
			o := Overview{Workspace: filepath.Base(c.Dir), Version: s.version, Time: time.Now(), Archiver: s.app.HasHistory()}
			if o.LastEvent, err = run.LastEvent(from); err == nil {
				o.Pending, err = gate.CountPending(from)
			}
			return &ops.Document[Overview]{Body: o}, err
		})
}

// A bundle serves the console's files. Every path outside assets/ is one of its pages.
type bundle struct {
	files  fs.FS
	packed sync.Map // gzipped bytes by name
}

// mediaType does not ask the host, whose registry on Windows may call a script plain text.
func mediaType(name string) string {
	return map[string]string{".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8",
		".svg": "image/svg+xml", ".woff2": "font/woff2"}[path.Ext(name)]
}

func (b *bundle) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, consolePath)
	asset := strings.HasPrefix(name, "assets/")
	if !asset {
		name = "index.html"
	}
	content, err := fs.ReadFile(b.files, name)
	if err != nil && asset {
		refuse(w, NoRoute.New("the console has no file %.200q", name).WithHint("Reload the page: the server may have been updated."))
		return
	}
	h := w.Header()
	h.Set("Content-Security-Policy", consolePolicy)
	h.Set("Content-Type", mediaType(name))
	h.Set("Vary", "Accept-Encoding")
	if asset { // its name holds a hash of its content
		h.Set("Cache-Control", "max-age=31536000, immutable")
	}
	if err != nil {
		_, _ = io.WriteString(w, unbuiltPage) // the client has gone
		return
	}
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") && path.Ext(name) != ".woff2" {
		h.Set("Content-Encoding", "gzip")
		content = b.pack(name, content)
	}
	_, _ = w.Write(content) // the client has gone
}

func (b *bundle) pack(name string, content []byte) []byte {
	if packed, known := b.packed.Load(name); known {
		return packed.([]byte)
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(content) // a buffer takes everything
	_ = packer.Close()
	b.packed.Store(name, packed.Bytes())
	return packed.Bytes()
}
