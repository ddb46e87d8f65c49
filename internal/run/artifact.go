package run

import (
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/store"
)

// largestShared bounds an artifact that is kept in the store for other hosts.
const largestShared = 256 << 20

// MetricsFile is the artifact that every ended run has. It is listed last.
const MetricsFile = "metrics.json"

// AccountFile says what a plan's run did, for whom and when, and what its other files hold. It is listed after those.
const AccountFile = "run.json"

// Faults about artifacts.
var (
	NoArtifact     = fault.Define("run.no_artifact", fault.NotFound, "`tandem runs show` lists a run's artifacts.")
	ArtifactFailed = fault.Define("run.artifact_failed", fault.Failed, "Check that the workspace's runs/ folder can be written and has room.")
)

func (rs *Runs) artifactPath(id, name string) string { return filepath.Join(rs.Dir, "runs", id, name) }

func checkName(name string) error {
	if !filepath.IsLocal(name) || filepath.Base(name) != name {
		return ArtifactFailed.New("%q cannot be an artifact's name", name)
	}
	return nil
}

func (rs *Runs) openFile(id, name string, flag int) (*os.File, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	target := rs.artifactPath(id, name)
	_ = os.MkdirAll(filepath.Dir(target), 0o775) // OpenFile reports a missing folder
	file, err := os.OpenFile(target, os.O_RDWR|os.O_CREATE|flag, 0o666)
	if err != nil {
		return nil, ArtifactFailed.New("%w", err)
	}
	return file, nil
}

func register(tx *store.Tx, id, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if err := tx.Exec(`DELETE FROM artifact_parts WHERE run = $1 AND name = $2`, id, name); err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO artifacts (run, name) VALUES ($1, $2) ON CONFLICT (run, name) DO UPDATE SET content = NULL`, id, name)
}

// Create starts an artifact, which is listed at once so that it outlasts a crash.
// It also returns its path within the workspace. Other hosts can fetch what
// had been appended to the file by the time of the run's latest Write.
func (a *Active) Create(name string) (*os.File, string, error) {
	file, path, err := a.create(name)
	if err == nil && a.runs.DB.Postgres {
		a.writing.Lock()
		defer a.writing.Unlock()
		a.growing[name] = 0
	}
	return file, path, err
}

func (a *Active) create(name string) (*os.File, string, error) {
	a.writing.Lock()
	delete(a.growing, name)
	a.writing.Unlock()
	if err := a.Write(func(tx *store.Tx) error { return register(tx, a.ID, name) }); err != nil {
		return nil, "", err
	}
	file, err := a.runs.openFile(a.ID, name, os.O_TRUNC)
	return file, path.Join("runs", a.ID, name), err
}

// Save is Create for an artifact that is written in one go.
func (a *Active) Save(name string, write func(io.Writer) error) (string, error) {
	file, path, err := a.create(name)
	if err != nil {
		return "", err
	}
	if err := errors.Join(write(file), file.Close()); err != nil {
		return path, ArtifactFailed.New("%w", err)
	}
	return path, nil
}

// Keep saves text as an artifact.
func (a *Active) Keep(name, text string) error {
	_, err := a.Save(name, func(to io.Writer) error {
		_, err := io.WriteString(to, text)
		return err
	})
	return err
}

// Put stores a small artifact whole.
func (rs *Runs) Put(tx *store.Tx, id, name string, content []byte) error {
	if err := rs.writeFile(id, name, content); err != nil {
		return err
	}
	if err := register(tx, id, name); err != nil {
		return err
	}
	return rs.shareFile(tx, id, name)
}

// writeFile never empties the file first: of two who fetch an artifact at once, one may already be reading it.
func (rs *Runs) writeFile(id, name string, content []byte) error {
	file, err := rs.openFile(id, name, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Truncate(int64(len(content))), file.Close()); err != nil {
		return ArtifactFailed.New("%w", err)
	}
	return nil
}

// share copies a run's new artifacts, whole, into a store that other hosts use.
func (rs *Runs) share(tx *store.Tx, id string) error {
	if !rs.DB.Postgres {
		return nil
	}
	names, err := store.Column[string](tx, `SELECT name FROM artifacts WHERE run = $1 AND content IS NULL`, id)
	for i := 0; i < len(names) && err == nil; i++ {
		err = rs.shareFile(tx, id, names[i])
	}
	return err
}

func (rs *Runs) shareFile(tx *store.Tx, id, name string) error {
	file := rs.artifactPath(id, name)
	info, missing := os.Stat(file)
	if missing != nil || !rs.DB.Postgres {
		return nil //nolint:nilerr // another host made it
	}
	const sizeOfParts = `SELECT COALESCE(SUM(LENGTH(content)), 0) FROM artifact_parts WHERE run = $1 AND name = $2`
	inParts, err := store.Scalar[int64](tx, sizeOfParts, id, name)
	if err != nil || inParts == info.Size() && inParts > largestPart { // all of it is there, and would make this transaction long
		return err
	}
	// The start of a file that is too large must not pass for the whole.
	if err := tx.Exec(`DELETE FROM artifact_parts WHERE run = $1 AND name = $2`, id, name); err != nil || info.Size() > largestShared {
		return err
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return tx.Exec(`UPDATE artifacts SET content = $3 WHERE run = $1 AND name = $2`, id, name, content)
}

// Artifact returns the local path of a run's artifact, which it first fetches from
// the store if another host made it.
func (rs *Runs) Artifact(from store.Reader, id, name string) (string, error) {
	id = strings.ToLower(id)
	sizes, err := store.Column[int64](from, `SELECT COALESCE(LENGTH(content), -1) FROM artifacts WHERE run = $1 AND name = $2`, id, name)
	if err != nil {
		return "", err
	}
	if len(sizes) == 0 {
		return "", NoArtifact.New("run %.60q has no artifact %.100q", id, name)
	}
	local := rs.artifactPath(id, name)
	info, err := os.Stat(local)
	switch shared := sizes[0] >= 0; {
	case err == nil && (!shared || info.Size() == sizes[0]):
		return local, nil
	case !shared:
		return rs.fetchParts(from, id, name)
	}
	content, err := store.Scalar[[]byte](from, `SELECT content FROM artifacts WHERE run = $1 AND name = $2`, id, name)
	if err != nil {
		return "", err
	}
	return local, rs.writeFile(id, name, content)
}

// Fetch is Get, and also brings an ended run's artifacts from the host that made them.
func (rs *Runs) Fetch(from store.Reader, id string) (Run, error) {
	r, err := Get(from, id)
	for i := 0; i < len(r.Artifacts) && rs.DB.Postgres && r.State.Ended(); i++ {
		_, _ = rs.Artifact(from, r.ID, path.Base(r.Artifacts[i])) // opening one that is missing says why
	}
	return r, err
}
