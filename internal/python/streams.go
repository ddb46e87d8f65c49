package python

import (
	"io"
	"sync/atomic"

	"tandem/internal/store"
)

// Streams are a command's own, which confined code uses directly.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// attachment is streams that know whether a second run could still have all of their input.
type attachment struct {
	Streams
	spent atomic.Bool // input has been read, or is being waited for
}

func (a *attachment) Read(p []byte) (int, error) {
	if a.Stdin == nil {
		return 0, io.EOF
	}
	was := a.spent.Swap(true)
	n, err := a.Stdin.Read(p)
	a.spent.Store(was || n > 0)
	return n, err
}

// Attach returns a Request.Stream by which a run in this process gets these streams.
func (r *Runner) Attach(streams Streams) string {
	id := store.NewID("io")
	r.attached.Store(id, &attachment{Streams: streams})
	return id
}
