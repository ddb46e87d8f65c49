package history

import (
	"context"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"tandem/internal/config"
)

// A Logbook is a log that people write: an Olog, or files under a name that has "logbook" in it.
type Logbook struct {
	Name    string
	Address string // its URL or path
	Service bool

	log config.Log
}

// Logbooks lists them by name.
func (l *Logs) Logbooks() (all []Logbook) {
	for _, name := range l.Sources() {
		if log := l.sources[name]; log.Type == "olog" || log.Path != "" && strings.Contains(strings.ToLower(name), "logbook") {
			all = append(all, Logbook{Name: name, Address: log.URL + log.Path, Service: log.Path == "", log: log})
		}
	}
	return all
}

// Files describes the files of a logbook that is no service.
func (b Logbook) Files() (files []fs.FileInfo) {
	if file, err := os.Stat(b.log.Path); err == nil {
		return []fs.FileInfo{file}
	}
	paths, _ := filepath.Glob(b.log.Path) // Entries says what is wrong with it
	for _, path := range paths {
		if file, err := os.Stat(path); err == nil {
			files = append(files, file)
		}
	}
	return files
}

// Entries returns those between two times, oldest first, each up to 256 KB. More means that a service has earlier ones too.
func (b Logbook) Entries(ctx context.Context, from, to time.Time) (entries []Entry, more bool, err error) {
	s, err := newSieve(Query{From: from, To: to})
	if err != nil {
		return nil, false, err
	}
	s.source, s.Limit, s.longest = b.Name, math.MaxInt/2, longestEntry
	if b.Service {
		err = Olog{URL: b.log.URL}.search(ctx, s)
	} else {
		err = readFiles(ctx, b.log, s)
	}
	s.trim()
	return s.kept, s.more, err
}
