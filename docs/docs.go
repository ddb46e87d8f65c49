// Package docs is the manual, which the binary carries.
package docs

import "embed"

//go:generate go test ../cmd/tandem -run ^TestTheReferencesAreCurrent$ -update

// Pages holds each page as NAME.md.
//
//go:embed *.md
var Pages embed.FS
