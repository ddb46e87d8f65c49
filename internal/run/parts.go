package run

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"strings"

	"tandem/internal/store"
)

// largestPart keeps the transaction that carries it short. The next one carries more.
const largestPart = 16 << 20

// shareGrowth copies what has been added to the run's growing artifacts into a store that other
// hosts use, so that they outlast this process and its host. It returns how much of each is then shared.
func (a *Active) shareGrowth(tx *store.Tx) (map[string]int64, error) {
	shared := map[string]int64{}
	for name, position := range a.growing {
		part := readFrom(a.runs.artifactPath(a.ID, name), position)
		if len(part) == 0 {
			continue
		}
		err := tx.Exec(`INSERT INTO artifact_parts (run, name, position, content) VALUES ($1, $2, $3, $4)`, a.ID, name, position, part)
		if err != nil {
			return nil, err
		}
		shared[name] = position + int64(len(part))
	}
	return shared, nil
}

// readFrom returns nothing for a file that cannot be read, which whoever writes it reports.
func readFrom(path string, position int64) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	part, _ := io.ReadAll(io.NewSectionReader(file, position, min(largestPart, largestShared-position)))
	return part
}

func joinParts(from store.Reader, id, name string) ([]byte, error) {
	parts, err := store.Column[[]byte](from, `SELECT content FROM artifact_parts WHERE run = $1 AND name = $2 ORDER BY position`, id, name)
	return bytes.Join(parts, nil), err
}

// OpenArtifact reads a run's artifact. Of one that is still growing on another host, it gives as much as there is.
func (rs *Runs) OpenArtifact(from store.Reader, id, name string) (io.ReadCloser, error) {
	local, err := rs.Artifact(from, id, name)
	if err == nil {
		return os.Open(local)
	}
	if !errors.Is(err, NoArtifact) {
		return nil, err
	}
	content, failed := joinParts(from, strings.ToLower(id), name)
	if failed != nil || len(content) == 0 {
		return nil, cmp.Or(failed, err)
	}
	return io.NopCloser(bytes.NewReader(content)), nil
}

// fetchParts saves all that there will ever be of an artifact that another host did not live to finish.
func (rs *Runs) fetchParts(from store.Reader, id, name string) (string, error) {
	r, err := Brief(from, id)
	var content []byte
	if err == nil && r.State.Ended() { // before that, the file would later be taken for the whole
		content, err = joinParts(from, id, name)
	}
	if err != nil {
		return "", err
	}
	if len(content) == 0 {
		return "", NoArtifact.New("%s of run %s is not on this host: it was deleted, or is still only where the run executed", name, id)
	}
	return rs.artifactPath(id, name), rs.writeFile(id, name, content)
}
