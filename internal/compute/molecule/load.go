package molecule

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/userfile"
)

// An Entry is one molecule that the user has named.
type Entry struct {
	Record
	Name   string
	Source string // its file and, if that holds several, its place there: set.sdf#3
	// Stated holds what its row of a manifest gives, of charge, uhf and solvent.
	Stated map[string]any
}

// IsManifest reports whether a file lists other files.
func IsManifest(path string) bool {
	return slices.Contains([]string{".csv", ".tsv"}, strings.ToLower(filepath.Ext(path)))
}

// Load reads every molecule of a file, or of the files that a manifest lists. Only a manifest that
// cannot be read is an error: any other fault stays with its entry, so that the rest can be used.
func Load(path string) ([]Entry, error) {
	if !IsManifest(path) {
		return loadFile(path), nil
	}
	text, err := userfile.Read(path, 16)
	if err != nil {
		return nil, err
	}
	rows, err := parseManifest(text, path)
	var entries []Entry
	for _, row := range rows {
		if row.Err != nil {
			entries = append(entries, row)
			continue
		}
		if row.Source = filepath.FromSlash(strings.ReplaceAll(row.Source, `\`, "/")); !filepath.IsAbs(row.Source) {
			row.Source = filepath.Join(filepath.Dir(path), row.Source)
		}
		found := loadFile(row.Source)
		for i, entry := range found {
			if entry.Stated = row.Stated; row.Name != "" {
				entry.Name = numbered(row.Name, i, len(found))
			}
			entries = append(entries, entry)
		}
		if len(entries) > MostMolecules {
			return nil, tooMany(path)[0].Err
		}
	}
	return entries, err
}

func numbered(name string, i, of int) string {
	if of == 1 {
		return name
	}
	return fmt.Sprintf("%s#%d", name, i+1)
}

func loadFile(path string) []Entry {
	text, err := userfile.Read(path, MaxFileMB)
	records := []Record{{Err: err}}
	if err == nil {
		records = Parse(text, path)
	}
	return Entries(records, path)
}

// Entries names the records of a file.
func Entries(records []Record, path string) (entries []Entry) {
	stem := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	for i, record := range records {
		entry := Entry{Record: record, Name: numbered(stem, i, len(records)), Source: numbered(path, i, len(records))}
		if len(records) > 1 && len(record.Title) <= 60 && !strings.ContainsAny(record.Title, "=:") {
			entry.Name = cmp.Or(record.Title, entry.Name)
		}
		entries = append(entries, entry)
	}
	return entries
}

// parseManifest returns an entry for each row, with no atoms yet.
func parseManifest(text, name string) (entries []Entry, err error) {
	t, err := userfile.ParseTable(text, name,
		userfile.Column{Name: "file", Required: true, Synonyms: []string{"path", "file name", "xyz", "xyz file", "geometry", "structure"}},
		userfile.Column{Name: "name", Synonyms: []string{"id", "molecule", "label"}},
		userfile.Column{Name: "charge", Synonyms: []string{"chrg", "total charge", "net charge", "formal charge", "charges", "q"}},
		userfile.Column{Name: "uhf", Synonyms: []string{"unpaired", "unpaired electrons"}},
		userfile.Column{Name: "multiplicity", Synonyms: []string{"mult", "spin multiplicity"}},
		userfile.Column{Name: "solvent"})
	if err != nil {
		return nil, err
	}
	// To pass over one of these would give answers for other molecules than were meant.
	for _, other := range t.Others {
		heading := userfile.Heading(other)
		if heading == "spin" {
			return nil, Bad.New("%s: the column %q could be S, 2S or 2S+1", name, other).WithHint("Call it uhf for unpaired electrons, or multiplicity.")
		}
		missing := slices.DeleteFunc([]string{"charge", "multiplicity", "solvent"}, t.Has)
		if near := fault.DidYouMean(heading, missing); near != "" {
			return nil, Bad.New("%s: the column %.60q is not known%s", name, other, near)
		}
	}
	if len(t.Rows) == 0 {
		return nil, Bad.New("%s lists no files", name)
	}
	for _, row := range t.Rows {
		entry := Entry{Name: row.Text("name"), Source: row.Text("file")}
		entry.Stated, entry.Err = stated(row, name)
		entries = append(entries, entry)
	}
	return entries, nil
}

func stated(row userfile.Row, name string) (map[string]any, error) {
	if row.Text("file") == "" {
		return nil, Bad.New("%s line %d names no file", name, row.Line)
	}
	values := map[string]any{}
	for _, column := range []string{"charge", "uhf", "multiplicity"} {
		number, given, err := row.Number(column)
		switch {
		case err != nil:
			return nil, err
		case !given:
		case number != math.Trunc(number) || math.Abs(number) > 1000:
			return nil, Bad.New("%s line %d: %s is %g, which is not a small whole number", name, row.Line, column, number)
		case column != "multiplicity":
			values[column] = int(number)
		case number < 1 || values["uhf"] != nil && values["uhf"] != int(number)-1:
			return nil, Bad.New("%s line %d: multiplicity is %g, and must be one more than the unpaired electrons", name, row.Line, number)
		default:
			values["uhf"] = int(number) - 1
		}
	}
	if solvent := row.Text("solvent"); solvent != "" {
		values["solvent"] = solvent
	}
	return values, nil
}
