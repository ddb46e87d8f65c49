package memory

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/userfile"
)

const (
	fileOrigin        = "file "
	largestDocumentMB = 32
	// settlesWithin is how coarse a file's time can be. One that is younger may be written again with no change of its time.
	settlesWithin = 2 * time.Second
)

// stampOf is "" for a file that must be read again next time.
func stampOf(file fs.FileInfo) string {
	if time.Since(file.ModTime()).Abs() < settlesWithin {
		return ""
	}
	return fmt.Sprint(file.Size(), " ", file.ModTime().UnixNano(), " ", file.Mode())
}

// updateDocuments reads the files that are new or edited, and drops those that are gone or cannot be read.
func (m *Memory) updateDocuments(ctx context.Context, x *index) (warnings []string) {
	gone := x.stamps(fileOrigin)
	files, failures := m.documents()
	for name, file := range files {
		stamp := stampOf(file)
		if stamp == "" || stamp != gone[name] && ctx.Err() == nil {
			text, err := userfile.Read(m.config.Path(name), largestDocumentMB)
			if err != nil {
				failures = append(failures, err.Error())
				continue
			}
			entries := passages(name, text)
			for i := range entries {
				entries[i].at = file.ModTime()
			}
			x.replace(fileOrigin+name, stamp, entries)
		}
		delete(gone, name)
	}
	if x.drop(fileOrigin, gone); len(failures) > 0 {
		slices.Sort(failures)
		warnings = append(warnings, "Some documents were not searched: "+block.Some(failures, "; ")+".")
	}
	return warnings
}

// documents lists AGENT.md and the files in the folders of documents, by their paths from the workspace.
func (m *Memory) documents() (files map[string]fs.FileInfo, failures []string) {
	files, c := map[string]fs.FileInfo{}, m.config
	// What runs and confined code have written is no document, and may link to anywhere.
	barred := []string{c.Path("work"), c.Path("runs")}
	for _, named := range slices.Concat([]string{"AGENT.md"}, c.Agent.Context, c.Agent.Documents) {
		root := c.Path(named)
		info, err := os.Stat(root)
		if errors.Is(err, fs.ErrNotExist) && (named == "AGENT.md" || slices.Contains(config.UsualDocuments(), named)) {
			continue
		}
		if err == nil && info.IsDir() {
			root += string(filepath.Separator) // so that a link to a folder is followed
		}
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error { // it returns no error
			switch {
			case err != nil:
				failures = append(failures, err.Error())
			case path != root && (strings.HasPrefix(entry.Name(), ".") || slices.Contains(barred, path)):
				if entry.IsDir() {
					return fs.SkipDir
				}
			case !entry.IsDir() && formatOf(path) != "":
				if file, err := os.Stat(path); err != nil {
					failures = append(failures, err.Error())
				} else if file.Mode().IsRegular() {
					files[filepath.ToSlash(strings.TrimPrefix(path, c.Dir+string(filepath.Separator)))] = file
				}
			}
			return nil
		})
	}
	return files, failures
}
