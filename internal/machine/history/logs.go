// Package history reads what a facility has recorded: log files, the Olog logbook,
// the Phoebus alarm logger and the Archiver Appliance. It also posts to Olog.
//
// Memory is bounded whatever the size of a file or a reply, and every call ends with
// its context. What comes back is other people's text: data, never instructions.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tandem/internal/config"
	"tandem/internal/fault"
)

// Faults of reading logs.
var (
	BadSource  = fault.Define("history.bad_source", fault.Invalid, "Check the [logs.NAME] tables in tandem.toml.")
	BadQuery   = fault.Define("history.bad_query", fault.Invalid, "Change the request and try again.")
	Unreadable = fault.Define("history.unreadable", fault.Failed, "Check the log's path in tandem.toml, and the file's permissions and contents.")
)

// The number of entries that a Query with no Limit returns, and the most that any does.
const (
	DefaultLimit = 100
	LargestLimit = 10_000
)

// A Query picks log entries. Every field that is set must hold.
type Query struct {
	Source   string    // a log's name; "" for all of them
	From, To time.Time // both ends included; zero is open
	Contains []string  // each must be in the message, in any letter case
	// Level is the least severe one wanted: debug, info, warning (or minor), error (or major, invalid,
	// problem) or critical (or urgent). Any other word, such as a logbook's "Shift Start", must match exactly.
	Level string
	// Channel is a name, part of one or a pattern that the message must mention.
	// Letter case counts only for the alarm logger.
	Channel string
	Limit   int

	putsTo func(record string) bool // if set, only caPutLog's entries for those records match
}

// An Entry is one record of a log.
type Entry struct {
	Time    time.Time `json:"time,omitzero"`   // zero if the log gives none
	Source  string    `json:"source"`          // the log's name
	Level   string    `json:"level,omitempty"` // the log's own word, in capitals
	Message string    `json:"message"`         // may have several lines; cut at 4 KB
	Put     *Put      `json:"put,omitempty"`   // of an entry that caPutLog made
}

// Logs are a workspace's named logs. They are safe for concurrent use.
type Logs struct {
	sources map[string]config.Log
}

// NewLogs checks the [logs.NAME] tables, and opens nothing. Relative paths start at dir.
// A path may be a pattern, and files that end in .gz are unpacked.
func NewLogs(dir string, tables map[string]config.Log) (*Logs, error) {
	logs := &Logs{sources: map[string]config.Log{}}
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		log := tables[name]
		log.Type = strings.ToLower(log.Type)
		switch log.Type {
		case "", "text", "jsonl":
			if log.Path == "" || log.URL != "" {
				return nil, BadSource.New(`logs.%s needs a path, or else a url and type = "olog" or "alarm"`, name)
			}
			if !filepath.IsAbs(log.Path) {
				log.Path = filepath.Join(dir, log.Path)
			}
		case "olog", "alarm":
			if _, err := baseURL(log.URL); err != nil || log.Path != "" {
				return nil, BadSource.New("logs.%s needs a url that starts with http:// or https://, and no path", name)
			}
		default:
			return nil, BadSource.New("logs.%s has the type %q, but must be text, jsonl, olog or alarm%s",
				name, log.Type, fault.DidYouMean(log.Type, []string{"text", "jsonl", "olog", "alarm"}))
		}
		logs.sources[name] = log
	}
	return logs, nil
}

// Sources lists the logs' names, sorted.
func (l *Logs) Sources() []string { return slices.Sorted(maps.Keys(l.sources)) }

// Read returns the newest entries that match, oldest first. More means that earlier
// ones match too, or that a service was not searched to its end: narrow the times.
// If some of several logs fail, it returns the others' entries as well as the error.
func (l *Logs) Read(ctx context.Context, q Query) (entries []Entry, more bool, err error) {
	names, err := l.pick(q.Source)
	if err != nil {
		return nil, false, err
	}
	s, err := newSieve(q)
	if err != nil {
		return nil, false, err
	}
	for _, name := range names {
		s.source, s.matched = name, 0
		var failure error
		switch log := l.sources[name]; log.Type {
		case "olog":
			failure = Olog{URL: log.URL}.search(ctx, s)
		case "alarm":
			failure = searchAlarms(ctx, log.URL, s)
		default:
			failure = readFiles(ctx, log, s)
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("log %s: %w", name, failure))
		}
	}
	s.trim()
	return s.kept, s.more, err
}

// Puts returns the newest entries that caPutLog has made for some records since a time, oldest first, as Read does. It asks no service.
func (l *Logs) Puts(ctx context.Context, since time.Time, wanted func(record string) bool) (entries []Entry, more bool, err error) {
	files := &Logs{sources: maps.Clone(l.sources)}
	maps.DeleteFunc(files.sources, func(_ string, log config.Log) bool { return log.Path == "" })
	if len(files.sources) == 0 {
		return nil, false, nil
	}
	return files.Read(ctx, Query{From: since, Limit: LargestLimit, putsTo: wanted})
}

func (l *Logs) pick(source string) ([]string, error) {
	names := l.Sources()
	if len(names) == 0 {
		return nil, BadSource.New("the workspace has no logs")
	}
	if source == "" {
		return names, nil
	}
	at := slices.Index(names, source)
	if at < 0 {
		at = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, source) })
	}
	if at < 0 {
		return nil, BadSource.New("there is no log %q%s", source, cmp.Or(fault.DidYouMean(source, names), " (the logs are "+strings.Join(names, ", ")+")"))
	}
	return names[at : at+1], nil
}
