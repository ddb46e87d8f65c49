package env

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tandem/internal/config"
)

// An Alteration is a file that is not as it was installed.
type Alteration struct {
	Package string // "" for a file that no package lists
	File    string
}

// manifestPath is where the hashes of an environment's files are kept: outside it, so that changing it does not change them.
func (b Builder) manifestPath(folder string) string {
	return filepath.Join(config.StateDir(b.Config.Dir), "env-"+filepath.Base(folder)+".json")
}

// digest is a file's hash as a wheel's RECORD spells it, or "" if it is no plain file that can be read.
func digest(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return ""
	}
	return "sha256=" + base64.RawURLEncoding.EncodeToString(hash.Sum(nil))
}

// digests has every file and link below a folder, by its path there.
func digests(ctx context.Context, folder string) (map[string]string, error) {
	all := map[string]string{}
	err := fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir() || path == ".lock": // uv's
		case entry.Type()&fs.ModeSymlink != 0:
			all[path], err = os.Readlink(filepath.Join(folder, path))
		default:
			all[path] = digest(filepath.Join(folder, path))
		}
		return errors.Join(err, context.Cause(ctx))
	})
	return all, err
}

// saveManifest records the files of a draft that is about to become an environment's folder.
func (b Builder) saveManifest(ctx context.Context, draft, folder string) error {
	all, err := digests(ctx, draft)
	if err != nil {
		return err
	}
	text, _ := json.Marshal(all) // it holds only strings
	return os.WriteFile(b.manifestPath(folder), text, 0o664)
}

// Altered lists the files of a built environment that have been changed, lost or added. It runs none of its code.
func (b Builder) Altered(ctx context.Context, s State) ([]Alteration, error) {
	folder := b.FolderOf(s)
	sites, _ := filepath.Glob(filepath.Join(escapeGlob(folder), "lib", "*", "site-packages")) // the pattern is sound
	text, err := os.ReadFile(b.manifestPath(folder))
	if errors.Is(err, fs.ErrNotExist) {
		return AlteredIn(ctx, sites)
	}
	var built map[string]string
	if err = errors.Join(err, json.Unmarshal(text, &built)); err != nil {
		return []Alteration{{File: b.manifestPath(folder)}}, nil //nolint:nilerr // a rebuild mends that too
	}
	now, err := digests(ctx, folder)
	if err != nil || maps.Equal(built, now) {
		return nil, err
	}
	listed := records(sites)
	either := maps.Clone(built)
	maps.Copy(either, now)
	var altered []Alteration
	for _, path := range slices.Sorted(maps.Keys(either)) {
		was, existed := built[path]
		if is, exists := now[path]; was != is || existed != exists {
			file := filepath.Join(folder, path)
			altered = append(altered, Alteration{listed[file].owner, file})
		}
	}
	return altered, nil
}

// AlteredIn holds the packages in some site-packages folders against their own lists of hashes.
func AlteredIn(ctx context.Context, sites []string) (altered []Alteration, err error) {
	listed := records(sites)
	for _, file := range slices.Sorted(maps.Keys(listed)) {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		if entry := listed[file]; len(entry.digests) > 0 && !slices.Contains(entry.digests, digest(file)) {
			altered = append(altered, Alteration{entry.owner, file})
		}
	}
	return altered, nil
}

// A record is what packages say of one file. Several may have installed it, each over the last.
type record struct {
	owner   string
	digests []string
}

// records reads the RECORD of each package that was installed from a wheel. Conda and Linux distributions
// edit files after that list is made, and verify them with their own tools.
func records(sites []string) map[string]record {
	listed := map[string]record{}
	for _, site := range sites {
		infos, _ := filepath.Glob(filepath.Join(escapeGlob(site), "*.dist-info")) // the pattern is sound
		for _, info := range infos {
			installer, _ := os.ReadFile(filepath.Join(info, "INSTALLER")) // then nobody claims it
			if by, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(string(installer))), " "); by != "pip" && by != "uv" && by != "poetry" {
				continue
			}
			name, _, _ := strings.Cut(filepath.Base(info), "-")
			text, err := os.ReadFile(filepath.Join(info, "RECORD"))
			rows, malformed := csv.NewReader(strings.NewReader(string(text))).ReadAll()
			if err != nil || malformed != nil { // nothing vouches for its files, so the list itself counts as altered
				rows = [][]string{{filepath.Join(filepath.Base(info), "RECORD"), "sha256="}}
			}
			for _, row := range rows {
				// Launchers in bin/ are rewritten when a Python moves, and compiled files whenever Python likes.
				if len(row) < 2 || !strings.HasPrefix(row[1], "sha256=") || !filepath.IsLocal(row[0]) || filepath.Ext(row[0]) == ".pyc" {
					continue
				}
				file := filepath.Join(site, row[0])
				listed[file] = record{Normal(name), append(listed[file].digests, row[1])}
			}
		}
	}
	return listed
}
