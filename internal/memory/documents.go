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
	c := m.config
	s := &shelves{workspace: c.Dir, files: map[string]fs.FileInfo{}, entered: map[string]bool{}}
	s.target, _ = filepath.EvalSymlinks(c.Dir) // if it is gone, so are its documents
	for _, named := range slices.Concat([]string{"AGENT.md"}, c.Agent.Context, c.Agent.Documents) {
		_, err := os.Stat(c.Path(named))
		if !errors.Is(err, fs.ErrNotExist) || named != "AGENT.md" && !slices.Contains(config.UsualDocuments(), named) {
			s.add(c.Path(named), true)
		}
	}
	return s.files, s.failures
}

// shelves gathers documents. It follows links, and enters each folder once.
type shelves struct {
	workspace string
	target    string // the workspace's path, with no link in it
	entered   map[string]bool
	files     map[string]fs.FileInfo
	failures  []string
}

// add takes a file or a folder. named is whether the configuration names it.
func (s *shelves) add(path string, named bool) {
	info, err := os.Stat(path)
	switch {
	case err != nil && !named && formatOf(path) == "": // a broken link to something else
		return
	case err == nil && info.IsDir():
		err = s.enter(path, named)
	case err == nil && info.Mode().IsRegular() && formatOf(path) != "":
		s.files[filepath.ToSlash(strings.TrimPrefix(path, s.workspace+string(filepath.Separator)))] = info
	}
	if err != nil {
		s.failures = append(s.failures, err.Error())
	}
}

func (s *shelves) enter(folder string, named bool) error {
	target, err := filepath.EvalSymlinks(folder)
	if err != nil || s.entered[target] || !named && s.isBarred(target) {
		return err
	}
	s.entered[target] = true
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			s.add(filepath.Join(folder, entry.Name()), false)
		}
	}
	return err
}

// isBarred is true of the folders above the workspace, and of those in it that runs and confined code write, which may link to anywhere.
func (s *shelves) isBarred(folder string) bool {
	isWithin := func(inner, outer string) bool {
		path, err := filepath.Rel(outer, inner)
		return err == nil && filepath.IsLocal(path)
	}
	return isWithin(s.target, folder) ||
		slices.ContainsFunc([]string{"work", "runs", ".tandem"}, func(name string) bool { return isWithin(folder, filepath.Join(s.target, name)) })
}
