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

// A Result says what an archive holds.
type Result struct {
	File  string `json:"file"`
	Files int    `json:"files"`
	Store string `json:"store"` // its name in the archive
}

// Write makes a new .tar.gz file. It leaves out data/, work/, .git/ and whatever is no plain file,
// and of the state folder keeps only the store and a latched stop.
func Write(ctx context.Context, c *config.Config, db *store.DB, host sandbox.Host, target string) (Result, error) {
	if _, err := os.Lstat(target); err == nil {
		return Result{}, Exists.New("%s exists already", target)
	}
	scratch, err := os.MkdirTemp(filepath.Dir(target), ".backup")
	if err != nil {
		return Result{}, Failed.New("%w", err)
	}
	defer os.RemoveAll(scratch)
	result, copied := Result{File: target, Store: ".tandem/tandem.db"}, filepath.Join(scratch, "store")
	// The store comes first, so that every artifact that it lists is in the archive.
	if db.Postgres {
		result.Store, err = "store.pgdump", dump(ctx, host, c.Store.URL, copied)
	} else {
		err = db.Backup(ctx, copied)
	}
	if err != nil {
		return Result{}, err
	}
	files, err := list(c, scratch)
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
	process, err := host.Start(ctx, command)
	if err != nil {
		return fault.From(err).WithHint("Install PostgreSQL's client programs, in the server's version or a later one.")
	}
	defer process.Close()
	return process.Wait()
}

type member struct{ name, path string }

func list(c *config.Config, scratch string) (files []member, err error) {
	own := c.Path(c.Store.URL) // a SQLite store that the config has put elsewhere in the workspace
	err = filepath.WalkDir(c.Dir, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(c.Dir, path) // it is below c.Dir
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (path == scratch || slices.Contains([]string{"data", "work", ".git", ".tandem"}, name)):
			return fs.SkipDir
		case entry.Type().IsRegular() && !slices.Contains([]string{own, own + "-wal", own + "-shm", own + ".lock"}, path):
			files = append(files, member{filepath.ToSlash(name), path})
		}
		return nil
	})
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
