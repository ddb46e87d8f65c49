package catalog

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
	"unicode"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/catalog/epicsdb"
	"tandem/internal/userfile"
)

// The limits of a catalog.
const (
	largestFileMB = 512
	mostChannels  = 5_000_000
	longestText   = 500 // bytes of a name; longer descriptions are cut
)

// databases are the extensions of EPICS databases and substitutions files.
var databases = []string{".db", ".template", ".vdb", ".substitutions", ".substitution", ".subst", ".subs", ".sub"}

func readSources(ctx context.Context, o Options, r *receipt) (all []Entry, err error) {
	for _, source := range o.Sources {
		var entries []Entry
		if scheme, _, remote := strings.Cut(source, "://"); remote && !strings.Contains(scheme, "?") {
			r.Fetched = time.Now()
			if entries, err = fetch(ctx, o, strings.ToLower(scheme), source); errors.Is(err, Incomplete) {
				silent, _ := errors.AsType[Silent](err)
				r.Gaps, r.Silent, err = append(r.Gaps, err.Error()), append(r.Silent, silent...), nil
			}
		} else {
			entries, err = readFile(o, source, r)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if len(all)+len(entries) > mostChannels {
			return nil, tooManyChannels()
		}
		all = slices.Grow(all, len(entries))
		for _, e := range entries {
			all = append(all, e.tidied())
		}
	}
	return all, nil
}

func tooManyChannels() error {
	return BadSource.New("the catalog has more than the limit of %d channels", mostChannels)
}

func (e Entry) tidied() Entry {
	e.Description, e.Subsystem, e.Units, e.Family = tidied(e.Description), tidied(e.Subsystem), tidied(e.Units), tidied(e.Family)
	return e
}

func tidied(text string) string {
	text = block.Clip(text, longestText)
	if strings.ContainsFunc(text, unicode.IsControl) {
		text = strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
	}
	return strings.TrimSpace(text)
}

func checkName(name string) error {
	if name == "" {
		return errors.New("has no channel name")
	}
	if len(name) > longestText || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("has %.60q, which is not a channel name", name)
	}
	return nil
}

func fetch(ctx context.Context, o Options, scheme, source string) ([]Entry, error) {
	list := o.Lists[scheme]
	if scheme == "channelfinder+http" || scheme == "channelfinder+https" {
		list = readChannelFinder
	}
	if list == nil {
		return nil, BadSource.New("a catalog cannot be read from %s://", scheme).
			WithHint("Use a file, or one of these schemes: %s.", strings.Join(append(slices.Sorted(maps.Keys(o.Lists)), "channelfinder+http", "channelfinder+https"), ", "))
	}
	entries, err := list(ctx, source)
	if err != nil && fault.From(err).Kind != fault.Invalid && !errors.Is(err, Incomplete) && ctx.Err() == nil {
		err = Unreachable.New("cannot list the channels of the %s source: %w", scheme, err)
	}
	// One odd name in a service that the user cannot edit must not cost them the rest.
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return checkName(e.Channel) != nil }), err
}

// readFile reads a source that is a file. It notes in r each file that was asked for, and any doubts.
func readFile(o Options, source string, r *receipt) ([]Entry, error) {
	path, macros, _ := strings.Cut(source, "?")
	if !filepath.IsAbs(path) {
		path = filepath.Join(o.Dir, path)
	}
	read := func(path string) (string, error) {
		r.Files[path] = stamp(path)
		return o.Charset.Read(path, largestFileMB)
	}
	var found list
	var err error
	extension := strings.ToLower(filepath.Ext(path))
	isEPICS := extension == ".req" || slices.Contains(databases, extension)
	switch {
	case extension == ".csv" || extension == ".tsv" || extension == ".txt":
		found, err = readList(path, macros, r, parseCSV)
	case extension == ".json":
		found, err = readList(path, macros, r, parseJSON)
	case slices.Contains(databases, extension):
		var records []epicsdb.Record
		records, found.doubts, err = epicsdb.Read(path, macros, read)
		for _, record := range records {
			found.entries = append(found.entries, Entry{Channel: record.Name, Description: record.Description, Units: record.Units})
		}
	case extension == ".req":
		var requests []epicsdb.Request
		requests, err = epicsdb.ReadRequests(path, macros, read)
		for _, request := range requests {
			found.entries = append(found.entries, Entry{Channel: request.Channel})
		}
	default:
		err = BadSource.New("%s is not a .csv, .tsv, .txt, .json, .db, .template, .vdb, .substitutions or .req file", path)
	}
	if len(found.entries) == 0 && isEPICS {
		found.doubts = append(found.doubts, path+" names no channel")
	}
	r.Doubts = append(r.Doubts, found.doubts...)
	return found.entries, err
}

// readList reads a table or a JSON file. option is what follows the ? in its source.
func readList(path, option string, r *receipt, parse func(text, path, chosen string) (list, error)) (list, error) {
	chosen, isChoice := strings.CutPrefix(option, "names=")
	if option != "" && !isChoice {
		return list{}, BadSource.New("%s: only EPICS files take macros; a list takes ?names=HEADING", path)
	}
	r.Files[path] = stamp(path)
	text, err := userfile.Read(path, largestFileMB)
	if err != nil {
		return list{}, err
	}
	return parse(text, path, chosen)
}
