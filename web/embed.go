// Package web holds the console's bundle, which `go generate ./web` builds.
package web

import (
	"embed"
	"io/fs"
)

//go:generate npm install --no-save --loglevel error
//go:generate go run ./openapi openapi.json
//go:generate npm run --silent build

//go:embed all:dist
var dist embed.FS

// Bundle is index.html and assets/. It is empty in a binary that was compiled before the console was built.
func Bundle() fs.FS {
	bundle, _ := fs.Sub(dist, "dist/bundle") // the path is valid
	return bundle
}
