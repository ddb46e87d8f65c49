package catalog

import (
	"cmp"
	"context"
	"encoding/json"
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

func readSources(ctx context.Context, o Options, r *receipt) (all []Entry, err error) {
	for _, source := range o.Sources {
		var entries []Entry
		if scheme, _, remote := strings.Cut(source, "://"); remote && !strings.Contains(scheme, "?") {
			r.Fetched = time.Now()
			if entries, err = fetch(ctx, o, strings.ToLower(scheme), source); errors.Is(err, Incomplete) {
				r.Gaps, err = append(r.Gaps, err.Error()), nil
			}
		} else {
			entries, err = readFile(o.Dir, source, func(path string) (string, error) {
				r.Files[path] = stamp(path)
				return userfile.Read(path, largestFileMB)
			})
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if len(all)+len(entries) > mostChannels {
			return nil, BadSource.New("the catalog has more than the limit of %d channels", mostChannels)
		}
		all = slices.Grow(all, len(entries))
		for _, e := range entries {
			all = append(all, Entry{e.Channel, tidied(e.Description), tidied(e.Subsystem), tidied(e.Units)})
		}
	}
	return all, nil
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

func readFile(dir, source string, read func(string) (string, error)) ([]Entry, error) {
	path, macros, _ := strings.Cut(source, "?")
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	parse := parseCSV
	switch strings.ToLower(filepath.Ext(path)) {
	case ".csv", ".tsv", ".txt":
	case ".json":
		parse = parseJSON
	case ".db", ".template", ".vdb":
		records, err := epicsdb.Read(path, macros, read)
		entries := make([]Entry, len(records))
		for i, r := range records {
			entries[i] = Entry{Channel: r.Name, Description: r.Description, Units: r.Units}
		}
		return entries, err
	default:
		return nil, BadSource.New("%s is not a .csv, .tsv, .txt, .json, .db, .template or .vdb file", path)
	}
	if macros != "" {
		return nil, BadSource.New("%s: only EPICS databases take macros", source)
	}
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	return parse(text, path)
}

// columns are the headings of a table and the keys of a JSON object. The first four can name the channel.
func columns() []userfile.Column {
	return []userfile.Column{
		{Name: "pv", Synonyms: []string{"pv name", "pvs", "process variable", "epics pv", "epics name"}},
		{Name: "channel", Synonyms: []string{"channel name", "channels"}},
		{Name: "name", Synonyms: []string{"record", "record name", "full name"}},
		{Name: "address"},
		{Name: "description", Synonyms: []string{"desc", "descr", "record desc"}},
		{Name: "subsystem", Synonyms: []string{"system"}},
		{Name: "units", Synonyms: []string{"unit", "egu", "engineering units"}},
		{Name: "comment"}, {Name: "label"}, {Name: "group"},
	}
}

// entryOf picks the channel from a row that may also give it a friendly name or a hardware address.
func entryOf(field func(column string) string) Entry {
	name := cmp.Or(field("channel"), field("name"))
	e := Entry{Channel: cmp.Or(field("pv"), name), Subsystem: cmp.Or(field("subsystem"), field("group")), Units: field("units")}
	if address := field("address"); e.Channel == "" || field("pv") == "" && !strings.ContainsAny(name, ":/") && strings.ContainsAny(address, ":/") && unicode.IsLetter(rune(address[0])) {
		e.Channel = address
	}
	if e.Description = cmp.Or(field("description"), field("comment"), field("label")); e.Description == "" && name != e.Channel {
		e.Description = name
	}
	return e
}

func parseCSV(text, path string) ([]Entry, error) {
	wanted := columns()
	table, err := userfile.ParseTable(text, path, wanted...)
	if err != nil || !slices.ContainsFunc(wanted[:4], func(c userfile.Column) bool { return table.Has(c.Name) }) {
		// Asked for one name in particular, the reader says what is missing.
		_, missing := userfile.ParseTable(text, path, userfile.Column{Name: "name", Synonyms: slices.Concat([]string{"channel", "pv", "address"}, wanted[0].Synonyms, wanted[1].Synonyms, wanted[2].Synonyms), Required: true})
		if err == nil || missing != nil && strings.Contains(err.Error(), "has no header") {
			err = cmp.Or(missing, error(BadSource.New("%s has no column called name, channel or pv in its header", path)))
		}
		return nil, err
	}
	entries := make([]Entry, 0, len(table.Rows))
	for _, row := range table.Rows {
		e := entryOf(row.Text)
		if e == (Entry{Channel: e.Channel}) && strings.Contains(e.Channel, " ") && !strings.ContainsAny(e.Channel, "/") {
			continue // a section's title, or a note at the foot
		}
		if err := checkName(e.Channel); err != nil {
			return nil, BadSource.New("%s line %d %w", path, row.Line, err)
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// A keyring maps the keys of JSON objects to columns, remembering each spelling.
type keyring map[string]string

func (k keyring) column(key string) string {
	column, known := k[key]
	if !known {
		for _, c := range columns() {
			if slices.ContainsFunc(append(c.Synonyms, c.Name), func(name string) bool { return userfile.Heading(name) == userfile.Heading(key) }) {
				column = c.Name
			}
		}
		k[key] = column
	}
	return column
}

// entry reads an object, where a column's own name wins over its synonyms.
func (k keyring) entry(object map[string]any) Entry {
	return entryOf(func(column string) string {
		chosen, text := "", ""
		for key, value := range object {
			if s, ok := value.(string); ok && k.column(key) == column && (chosen == "" || key == column || chosen != column && key < chosen) {
				chosen, text = key, s
			}
		}
		return strings.TrimSpace(text)
	})
}

// parseJSON reads a list of names or objects, or an object keyed by name; either may stand under "channels".
func parseJSON(text, path string) (entries []Entry, err error) {
	var document any
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		line := 1
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line += strings.Count(text[:syntax.Offset], "\n")
		}
		return nil, BadSource.New("%s line %d: %w", path, line, err)
	}
	if object, ok := document.(map[string]any); ok {
		for _, key := range slices.Sorted(maps.Keys(object)) {
			if heading := userfile.Heading(key); heading == "channels" || heading == "pvs" {
				document = object[key]
			}
		}
	}
	keys := keyring{}
	switch document := document.(type) {
	case []any:
		for i, item := range document {
			object, _ := item.(map[string]any)
			name, _ := item.(string)
			e := keys.entry(object)
			e.Channel += strings.TrimSpace(name)
			if err := checkName(e.Channel); err != nil {
				return nil, BadSource.New(`%s: item %d %w (the key is "name", "channel" or "pv")`, path, i+1, err)
			}
			entries = append(entries, e)
		}
	case map[string]any:
		for name, item := range document {
			if strings.HasPrefix(name, "_") || strings.HasPrefix(name, "$") {
				continue
			}
			object, isObject := item.(map[string]any)
			description, isText := item.(string)
			e := keys.entry(object)
			e.Channel, e.Description = strings.TrimSpace(name), e.Description+description
			if checkName(e.Channel) != nil || !isObject && !isText {
				return nil, BadSource.New(`%s: %.60q is not a channel with its description; a list belongs under "channels"`, path, name)
			}
			entries = append(entries, e)
		}
	default:
		return nil, BadSource.New("%s holds no list of channels", path)
	}
	return entries, nil
}
