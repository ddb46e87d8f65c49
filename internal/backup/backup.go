// Package backup writes a workspace and a consistent copy of its store to one archive, while both are in use.
package backup

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/sandbox"
	"tandem/internal/store"
)

// Faults of this package.
var (
	Exists = fault.Define("backup.exists", fault.Invalid, "Choose a name that is not taken.")
	Failed = fault.Define("backup.failed", fault.Failed, "Check that the archive's folder can be written and has room.")
)

// NameLayout makes an archive's default name from the time.
const NameLayout = "tandem-20060102-150405.tar.gz"

// The store's names in an archive, unless store.url gives it one.
const (
	sqliteName   = ".tandem/tandem.db"
	postgresName = "store.pgdump"
)

// scratchName matches the folder in which an archive is made. Another backup may be using one, or have died in it.
var scratchName = regexp.MustCompile(`^\.backup\d+$`)

// A Result says what an archive holds.
type Result struct {
	File  string `json:"file"`
	Files int    `json:"files"`
	Store string `json:"store"` // its name in the archive
}

// Write makes a new .tar.gz file. It leaves out data/, work/, .venvs/, .git/, earlier archives and whatever
// is no plain file, and of the state folder keeps only the store and a latched stop.
func Write(ctx context.Context, c *config.Config, db *store.DB, host sandbox.Host, target string) (Result, error) {
	if _, err := os.Lstat(target); err == nil {
		return Result{}, Exists.New("%s exists already", target)
	}
	scratch, err := os.MkdirTemp(filepath.Dir(target), ".backup")
	if err != nil {
		return Result{}, Failed.New("%w", err)
	}
	defer os.RemoveAll(scratch)
	result, copied := Result{File: target, Store: sqliteName}, filepath.Join(scratch, "store")
	// The store comes first, so that every artifact that it lists is in the archive.
	if db.Postgres {
		result.Store, err = postgresName, dump(ctx, host, c.Store.URL, copied)
	} else {
		// Where the restored tandem.toml will look for it.
		if filepath.IsLocal(c.Store.URL) {
			result.Store = filepath.ToSlash(filepath.Clean(c.Store.URL))
		}
		err = db.Backup(ctx, copied)
	}
	if err != nil {
		return Result{}, err
	}
	files, err := list(c, result.Store)
	files = append(files, member{result.Store, copied})
	draft := filepath.Join(scratch, "archive")
	if err == nil {
		result.Files, err = len(files), pack(draft, files)
	}
	if err == nil {
		err = os.Rename(draft, target)
	}
	if err != nil {
		return Result{}, Failed.New("%w", err)
	}
	return result, nil
}

// dump runs pg_dump, with the password where neither the audit log nor ps shows it.
func dump(ctx context.Context, host sandbox.Host, address, to string) error {
	location, err := url.Parse(address)
	if err != nil {
		return store.BadURL.New("store.url is not a URL")
	}
	var command sandbox.Command
	query := location.Query()
	password, _ := location.User.Password()
	if password = cmp.Or(query.Get("password"), password); password != "" {
		query.Del("password")
		location.User, location.RawQuery, command.Env = url.User(location.User.Username()), query.Encode(), []string{"PGPASSWORD=" + password}
	}
	command.Argv = []string{"pg_dump", "--no-password", "--format=custom", "--no-owner", "--file=" + to, "--dbname=" + location.String()}
	if _, err = host.Output(ctx, command, 1<<20); errors.Is(err, sandbox.NotStarted) {
		return fault.From(err).WithHint("Install PostgreSQL's client programs, in the server's version or a later one.")
	}
	return err
}

type member struct{ name, path string }

// list follows links, since a lab often keeps its limits, scripts or runs elsewhere.
func list(c *config.Config, storeName string) (files []member, err error) {
	own := c.Path(c.Store.URL) // a SQLite store that the config has put elsewhere in the workspace
	leftOut := []string{own, own + "-wal", own + "-shm", own + ".lock", own + store.ReserveSuffix,
		c.Path("data"), c.Path("work"), c.Path(".venvs"), c.Path(".git"), config.StateDir(c.Dir)}
	var walk func(name string, above []fs.FileInfo) error
	walk = func(name string, above []fs.FileInfo) error {
		path := filepath.Join(c.Dir, name)
		if scratchName.MatchString(filepath.Base(name)) || name != "" && slices.Contains(leftOut, path) {
			return nil
		}
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist): // a link to nothing, or a file that has just gone
			return nil
		case err != nil:
			return err
		case info.Mode().IsRegular() && !isBackup(path, storeName, sqliteName, postgresName):
			files = append(files, member{filepath.ToSlash(name), path})
		}
		if !info.IsDir() || slices.ContainsFunc(above, func(folder fs.FileInfo) bool { return os.SameFile(folder, info) }) {
			return nil
		}
		entries, err := os.ReadDir(path)
		for i := 0; i < len(entries) && err == nil; i++ {
			err = walk(filepath.Join(name, entries[i].Name()), append(above, info))
		}
		return err
	}
	err = walk("", nil)
	stop := filepath.Join(config.StateDir(c.Dir), "STOP")
	if _, missing := os.Stat(stop); missing == nil {
		files = append(files, member{".tandem/STOP", stop})
	}
	return files, err
}

func pack(path string, files []member) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	squeezed := gzip.NewWriter(file)
	squeezed.Comment = mark
	archive := tar.NewWriter(squeezed)
	for i := 0; i < len(files) && err == nil; i++ {
		err = add(archive, files[i])
	}
	return errors.Join(err, archive.Close(), squeezed.Close(), file.Sync(), file.Close())
}

// add takes a file as long as it is now, since a scan may be adding to it.
func add(archive *tar.Writer, m member) error {
	file, err := os.Open(m.path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil {
		err = archive.WriteHeader(&tar.Header{Name: m.name, Size: info.Size(), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()})
	}
	if err == nil {
		_, err = io.CopyN(archive, file, info.Size())
	}
	return err
}
