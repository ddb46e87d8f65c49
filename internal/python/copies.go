package python

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"tandem/internal/sandbox"
)

// A sharedFolder is a conversation's work folder, which its runs may use at the same time.
//
// Between runs, a file that is also an artifact is only a link to that artifact. While code runs
// it is a copy, so that code can change it as it likes and never changes what an earlier run kept.
type sharedFolder struct {
	workspace string
	work      string
	root      *os.Root
	user      int          // who must own a copy; 0 for Tandem's own user
	inUse     *flock.Flock // shared by the runs that are in the folder
}

// A keptFile is a file of the work folder, as it was when it became an artifact.
type keptFile struct {
	Artifact string // its path within the workspace
	Size     int64
	Modified time.Time
	Mode     fs.FileMode
}

// edit changes the list of kept files, one process at a time. The list is out of the code's reach.
func (f *sharedFolder) edit(ctx context.Context, change func(kept map[string]keptFile) error) error {
	turn := flock.New(f.work+".turn", flock.SetPermissions(0o666))
	defer turn.Close()
	if _, err := turn.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	list, kept := f.work+".json", map[string]keptFile{}
	text, err := os.ReadFile(list)
	if err == nil {
		err = json.Unmarshal(text, &kept)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := change(kept); err != nil {
		return err
	}
	text, _ = json.Marshal(kept) // it holds only plain data
	if err := os.WriteFile(list+".new", text, 0o664); err != nil {
		return err
	}
	return os.Rename(list+".new", list)
}

// enter turns the links into copies.
func (f *sharedFolder) enter(ctx context.Context) error {
	f.inUse = flock.New(f.work+".lock", flock.SetPermissions(0o666))
	return f.edit(ctx, func(kept map[string]keptFile) error {
		if err := f.inUse.RLock(); err != nil {
			return err
		}
		for path, file := range kept {
			if !f.isLink(path, file) {
				continue
			}
			if err := f.copyBack(path, file); err != nil {
				return err
			}
		}
		return nil
	})
}

func (f *sharedFolder) isLink(path string, file keptFile) bool {
	target, err := f.root.Readlink(path)
	return err == nil && strings.HasSuffix(target, file.Artifact)
}

func (f *sharedFolder) copyBack(path string, file keptFile) error {
	artifact, err := os.Open(filepath.Join(f.workspace, file.Artifact))
	if errors.Is(err, fs.ErrNotExist) { // someone has deleted it, so the code finds it gone too
		return f.root.Remove(path)
	}
	if err != nil {
		return err
	}
	defer artifact.Close()
	if room, err := sandbox.Room(f.work); err != nil || file.Size > max(room, 1<<20) {
		return errors.Join(err, errors.New("the disk has no room for "+path))
	}
	return f.replace(path, func(draft string) error {
		copied, err := f.root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, file.Mode)
		if err != nil {
			return err
		}
		if _, err = io.Copy(copied, artifact); err == nil && f.user != 0 {
			err = copied.Chown(f.user, f.user)
		}
		return errors.Join(err, copied.Close(), f.root.Chtimes(draft, file.Modified, file.Modified))
	})
}

// replace puts what create makes in the place of a path, in one step.
func (f *sharedFolder) replace(path string, create func(draft string) error) error {
	const draft = ".tandem-draft"
	if err := f.root.RemoveAll(draft); err != nil {
		return err
	}
	defer f.root.Remove(draft) //nolint:errcheck // it is there only after a failure
	if err := create(draft); err != nil {
		return err
	}
	return f.root.Rename(draft, path)
}

// leave records a run's new artifacts. The last run to leave turns every unchanged copy into a link.
// The list is stored first, so that no link is ever missing from it.
func (f *sharedFolder) leave(added map[string]keptFile) error {
	defer f.inUse.Close()
	err := f.edit(context.Background(), func(kept map[string]keptFile) error {
		for path, file := range added {
			kept[path] = file
		}
		return f.inUse.Unlock()
	})
	if err != nil {
		return err
	}
	return f.edit(context.Background(), func(kept map[string]keptFile) error {
		if last, err := f.inUse.TryLock(); !last {
			return err
		}
		defer f.inUse.Close()
		for path, file := range kept {
			if !f.isLink(path, file) && !f.link(path, file) {
				delete(kept, path)
			}
		}
		return nil
	})
}

// link reports whether the file was the same as its artifact, and is now a link to it.
func (f *sharedFolder) link(path string, file keptFile) bool {
	target := filepath.Join(f.workspace, file.Artifact)
	info, err := f.root.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() != file.Size || !info.ModTime().Equal(file.Modified) {
		return false
	}
	if artifact, err := os.Stat(target); err != nil || artifact.Size() != file.Size {
		return false
	}
	return f.replace(path, func(draft string) error { return f.root.Symlink(target, draft) }) == nil
}

// RemoveWork deletes the work folder of a conversation that will not go on.
func RemoveWork(workspace, thread string) (err error) {
	for _, suffix := range []string{"", ".json", ".lock", ".turn"} {
		err = errors.Join(err, os.RemoveAll(workFolder(workspace, thread)+suffix))
	}
	return err
}
