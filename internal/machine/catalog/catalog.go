// Package catalog finds channels among up to millions, by words, pattern or prefix.
// It knows only what its sources list, and never talks to a control system.
// A Catalog does not change once open, and is safe for concurrent use.
package catalog

import (
	"context"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"time"

	"tandem/internal/fault"
	"tandem/internal/userfile"
)

// Faults of this package.
var (
	BadSource     = fault.Define("catalog.bad_source", fault.Invalid, "Correct the file, or control.catalog in tandem.toml.")
	Unreachable   = fault.Define("catalog.unreachable", fault.Failed, "Check the address in control.catalog, and that the service is up.")
	BadGlossary   = fault.Define("catalog.bad_glossary", fault.Invalid, `Write each line of glossary.toml like this: kicker = ["KCK", "fast magnet"]`)
	Incomplete    = fault.Define("catalog.incomplete", fault.Failed, "When they are up, search again with `tandem find --refresh`.")
	NotConfigured = fault.Define("catalog.not_configured", fault.Invalid, "List your channels in control.catalog in tandem.toml: see docs/catalog.md.")
	NoMatch       = fault.Define("catalog.no_match", fault.NotFound, "Try the pattern with `tandem find`. Letter case counts.")
)

// An Entry is one channel.
type Entry struct {
	Channel     string `json:"channel"`
	Description string `json:"description"`
	Subsystem   string `json:"subsystem"`
	Units       string `json:"units"`

	Family   string   `json:"family,omitempty"`
	Position *float64 `json:"position,omitempty" doc:"Along the machine."`
	Columns  Columns  `json:"columns,omitempty" doc:"The further columns of its row."`

	Readback string `json:"readback,omitempty" doc:"The channel that reads this one back."`
	Role     string `json:"role,omitempty" doc:"setting or reading, if a list with a column of setpoints says which."`
}

// The roles of an Entry. A channel that is listed as both is a setting.
const (
	Setting = "setting" // it is in a column of setpoints
	Reading = "reading" // it is only in the column of readbacks, in a list that also has setpoints
)

// A Hit is an entry that a search found. Score is 1 for a query's best hits, and above 0.
type Hit struct {
	Entry
	Score float64 `json:"score"`
}

// Options say what to open.
type Options struct {
	Dir      string   // the workspace: it holds glossary.toml, and relative paths start there
	Sources  []string // files and addresses; where two list a channel, the earlier one's fields win
	CacheDir string   // keeps the built index; "" for none
	// Lists fetches the sources of further schemes, by scheme ("tango"). With an Incomplete
	// fault, the entries are used, and the fault's message becomes a warning.
	Lists   map[string]func(ctx context.Context, source string) ([]Entry, error)
	Origin  string           // whatever else decides what Lists give; an index of another origin is not used
	MaxAge  time.Duration    // of what came from a service; a day by default
	Charset userfile.Charset // of EPICS files
	Refresh bool             // read every source again
}

// A Catalog is an index of channels.
type Catalog struct {
	// Stale is why a service could not be asked again, if its old list is in use.
	Stale error

	gaps   []string // what the sources left out
	doubts []string // where a source could be read in another way
	silent Silent
	*index
	glossary vocabulary
	release  func() error
}

// Open returns the cached index if its sources are unchanged, and otherwise builds one.
func Open(ctx context.Context, o Options) (*Catalog, error) {
	glossary, err := readGlossary(filepath.Join(o.Dir, "glossary.toml"))
	if err != nil {
		return nil, err
	}
	c, err := openIndex(ctx, o)
	if err != nil {
		return nil, err
	}
	c.glossary = glossary
	return c, nil
}

// Cached returns the index that was last built, however old, if its files are unchanged, or else nil. It has no glossary.
func Cached(o Options) *Catalog {
	c, _ := load(filepath.Join(o.CacheDir, "catalog.index"), o)
	return c
}

// Close releases the cached index. Results stay valid, but the catalog must not be used again.
func (c *Catalog) Close() error {
	if c.release == nil {
		return nil
	}
	return c.release()
}

// Warning says why channels may be missing or misread, or is "".
func (c *Catalog) Warning() string {
	warnings := slices.Concat(c.gaps, c.doubts)
	if c.Stale != nil {
		warnings = slices.Insert(warnings, 0, c.Stale.Error())
	}
	return strings.Join(warnings, "; ")
}

// Len is the number of channels.
func (c *Catalog) Len() int { return c.names.len() }

// Lookup finds a channel by its exact name.
func (c *Catalog) Lookup(name string) (Entry, bool) {
	if at, found := c.place(name); found {
		return c.entry(at), true
	}
	return Entry{}, false
}

func (c *Catalog) place(name string) (int, bool) {
	return sort.Find(c.Len(), func(i int) int { return compareNaturally(name, c.names.at(i)) })
}

// Subsystems lists the subsystems in natural order.
func (c *Catalog) Subsystems() []string {
	var all []string
	for i := range c.subsystems.len() {
		if name := c.subsystems.at(i); name != "" {
			all = append(all, strings.Clone(name))
		}
	}
	return all
}
