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

// databases are the extensions of EPICS databases.
var databases = []string{".db", ".template", ".vdb"}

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
			entries, err = readFile(o.Dir, source, &r.Doubts, func(path string) (string, error) {
				r.Files[path] = stamp(path)
				if file, _, _ := strings.Cut(source, "?"); slices.Contains(databases, strings.ToLower(filepath.Ext(file))) {
					return o.Charset.Read(path, largestFileMB)
				}
				return userfile.Read(path, largestFileMB)
			})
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

func readFile(dir, source string, doubts *[]string, read func(string) (string, error)) ([]Entry, error) {
	path, macros, _ := strings.Cut(source, "?")
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	parse := parseCSV
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case extension == ".csv" || extension == ".tsv" || extension == ".txt":
	case extension == ".json":
		parse = parseJSON
	case slices.Contains(databases, extension):
		records, err := epicsdb.Read(path, macros, read)
		entries := make([]Entry, len(records))
		for i, r := range records {
			entries[i] = Entry{Channel: r.Name, Description: r.Description, Units: r.Units}
		}
		return entries, err
	default:
		return nil, BadSource.New("%s is not a .csv, .tsv, .txt, .json, .db, .template or .vdb file", path)
	}
	chosen, isChoice := strings.CutPrefix(macros, "names=")
	if macros != "" && !isChoice {
		return nil, BadSource.New("%s: only EPICS files take macros; a list takes ?names=HEADING", source)
	}
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	found, err := parse(text, path, chosen)
	*doubts = append(*doubts, found.doubts...)
	return found.entries, err
}
