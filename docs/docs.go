// Package docs is the manual, which the binary carries.
package docs

import "embed"

//go:generate go test ../cmd/tandem -run ^TestTheReferencesAreCurrent$ -update

// Pages holds each page as NAME.md, and the references of config keys and error codes in their folder.
//
//go:embed *.md reference/config.md reference/errors.md
var Pages embed.FS
