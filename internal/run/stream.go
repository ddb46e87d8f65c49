package run

import (
	"os"
	"path"

	"tandem/internal/store"
)

// Stream is Create for a large artifact that is rewritten in place, such as a camera's frames. It does not empty
// the file, and no transaction carries any of it while the run works. Other hosts get it when the run ends or waits.
func (a *Active) Stream(name string) (*os.File, string, error) {
	if err := a.Write(func(tx *store.Tx) error { return register(tx, a.ID, name) }); err != nil {
		return nil, "", err
	}
	a.streams = append(a.streams, name)
	file, err := a.runs.openFile(a.ID, name, 0)
	return file, path.Join("runs", a.ID, name), err
}

// shareStreams copies the run's large streamed artifacts into a store that other hosts use, one part to a transaction.
func (a *Active) shareStreams() {
	streams := a.streams
	a.streams = nil
	for _, name := range streams {
		info, err := os.Stat(a.runs.artifactPath(a.ID, name))
		if err != nil || !a.runs.DB.Postgres || info.Size() <= largestPart || info.Size() > largestShared {
			continue
		}
		a.writing.Lock()
		if _, begun := a.growing[name]; !begun {
			a.growing[name] = 0
		}
		a.writing.Unlock()
		for parts := info.Size()/largestPart + 1; parts > 0 && err == nil; parts-- {
			err = a.Write(func(*store.Tx) error { return nil }) // the run's last write reports a store that has failed
		}
	}
}
