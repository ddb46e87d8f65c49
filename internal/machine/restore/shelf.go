package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/snapshot"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/userfile"
)

// Folder is where a workspace keeps its snapshots.
const Folder = "snapshots"

// mostShelved bounds the snapshots that a model or a client can save.
const mostShelved = 2000

// Exists is the fault of saving under a name that is taken.
var Exists = fault.Define("snapshot.exists", fault.Conflict, "Choose another name. A snapshot is never replaced.")

// A Shelf is the snapshot files of a workspace: those in its Folder, and those at its top.
type Shelf struct {
	Dir      string
	DB       *store.DB
	Machine  Machine
	Settings func(ctx context.Context, among []string) (names, notes []string, err error)
}

// Shelved describes a snapshot file.
type Shelved struct {
	File     string    `json:"file" doc:"Its path within the workspace."`
	Time     time.Time `json:"time" doc:"As the file says, or else when it was written."`
	Author   string    `json:"author,omitempty"`
	Comment  string    `json:"comment,omitempty"`
	Channels int       `json:"channels"`
	Missing  []string  `json:"missing,omitempty" doc:"Channels of which it has no value."`
	Warnings []string  `json:"warnings,omitempty"`
}

func shelved(file string, s snapshot.Snapshot) Shelved {
	described := Shelved{File: file, Time: s.Time, Author: s.Author, Comment: s.Comment, Channels: len(s.Entries)}
	for _, e := range s.Entries {
		if e.Disconnected {
			described.Missing = append(described.Missing, e.Channel)
		}
	}
	return described
}

// files lists those that may be snapshots, and follows no link.
func (sh Shelf) files() (names []string, err error) {
	err = fs.WalkDir(os.DirFS(sh.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		ending, inFolder := strings.ToLower(path.Ext(name)), strings.HasPrefix(name+"/", Folder+"/")
		switch {
		case entry != nil && entry.IsDir() && name != "." && !inFolder:
			return fs.SkipDir
		case err != nil:
			return userfile.Unreadable.New("%w", err)
		case entry.Type().IsRegular() && slices.Contains(snapshot.Endings, ending) && (inFolder || ending != ".csv"): // at the top, that is a catalog
			names = append(names, name)
		}
		return nil
	})
	return names, err
}

// List describes the snapshots, newest first. One that cannot be read says why.
func (sh Shelf) List() ([]Shelved, error) {
	names, err := sh.files()
	all := []Shelved{}
	for _, name := range names {
		s, unreadable := sh.load(name)
		described := shelved(name, s)
		if unreadable != nil {
			described.Warnings = []string{unreadable.Error()}
		}
		if info, err := os.Stat(filepath.Join(sh.Dir, name)); err == nil {
			described.Time = cmp.Or(described.Time, info.ModTime())
		}
		all = append(all, described)
	}
	slices.SortStableFunc(all, func(a, b Shelved) int { return b.Time.Compare(a.Time) })
	return all, err
}

func (sh Shelf) load(name string) (snapshot.Snapshot, error) {
	file, err := userfile.Within(sh.Dir, name, snapshot.Endings...)
	if err != nil {
		return snapshot.Snapshot{}, fault.Usage.New("%w", err)
	}
	return snapshot.Load(file)
}

// Saving asks for a new snapshot in the workspace's Folder.
type Saving struct {
	Name     string   `json:"name" doc:"Letters, digits, - and _. An ending chooses the format; with none it is BURT's .snp."`
	Comment  string   `json:"comment,omitempty"`
	Channels []string `json:"channels,omitempty" doc:"Names and patterns; by default every setting."`
}

func (s Saving) file() (string, error) {
	name := strings.TrimPrefix(s.Name, Folder+"/")
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.", r)
	}
	if name == "" || len(name) > 100 || name[0] == '.' || name[0] == '-' || strings.ContainsFunc(name, odd) {
		return "", fault.Usage.New("%.100q cannot name a snapshot: use up to 100 letters, digits, - and _", s.Name)
	}
	if !slices.Contains(snapshot.Endings, strings.ToLower(path.Ext(name))) {
		name += ".snp"
	}
	return path.Join(Folder, name), nil
}

// Save reads channels into a new file, and audits that. It replaces no file.
func (sh Shelf) Save(ctx context.Context, by run.Person, saving Saving) (Shelved, error) {
	file, err := saving.file()
	if err != nil {
		return Shelved{}, err
	}
	if existing, _ := sh.files(); len(existing) >= mostShelved { // what is wrong with the folder shows when the file is made
		return Shelved{}, fault.Usage.New("the workspace has %d snapshots, so a person must move some away first", len(existing))
	}
	names, notes := saving.Channels, []string(nil)
	if len(names) == 0 {
		if names, notes, err = sh.Settings(ctx, nil); err != nil {
			return Shelved{}, err
		}
	}
	s, err := Take(ctx, sh.Machine, names, time.Time{})
	if err != nil {
		return Shelved{}, err
	}
	s.Author, s.Comment, s.Name = by.Name, block.Clip(saving.Comment, 1000), strings.TrimSuffix(path.Base(file), path.Ext(file))
	text, lost := s.Encode(snapshot.FormatFor(file))
	saved := shelved(file, s)
	saved.Missing, saved.Warnings = channel.Distinct(append(saved.Missing, lost...)), notes
	if len(saved.Missing) == len(s.Entries) {
		return Shelved{}, channel.Unreachable.New("there is no value for %s, so nothing was saved", block.Some(saved.Missing, ", "))
	}
	if err := sh.create(file, text); err != nil {
		return Shelved{}, err
	}
	return saved, sh.DB.Write(ctx, func(tx *store.Tx) error {
		return gate.Audit(tx, by, "snapshot.saved", "", "saved "+file, map[string]any{"file": file, "channels": saved.Channels})
	})
}

func (sh Shelf) create(name, text string) error {
	if err := os.MkdirAll(filepath.Join(sh.Dir, Folder), 0o775); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(sh.Dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o664)
	if errors.Is(err, fs.ErrExist) {
		return Exists.New("%s exists already", name)
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

// Summary says what was saved.
func (s Shelved) Summary() string {
	text := fmt.Sprintf("Saved %d of %d channels in %s.", s.Channels-len(s.Missing), s.Channels, s.File)
	if len(s.Missing) > 0 {
		text += " It has no value for " + block.Some(s.Missing, ", ") + "."
	}
	return text
}

// ShelfTable lays out a list of snapshots.
func ShelfTable(all []Shelved) block.Block {
	if len(all) == 0 {
		return block.OfLines("", "There is no snapshot in "+Folder+"/ or at the top of the workspace.")
	}
	var rows [][]string
	for _, s := range all {
		about := strings.Join(append([]string{s.Comment}, s.Warnings...), " ")
		rows = append(rows, []string{s.File, s.Time.Local().Format(time.DateTime), fmt.Sprint(s.Channels), s.Author, strings.TrimSpace(about)})
	}
	return block.OfTable("", []string{"file", "time", "channels", "by", "comment"}, rows)
}
