package run

import (
	"bytes"
	"context"
	"os"
	"testing"

	"tandem/internal/store"
	"tandem/internal/store/storetest"
)

func TestAStreamedArtifactEntersNoTransactionUntilItsRunEndsAndThenInParts(t *testing.T) {
	address, content := storetest.Postgres(t), bytes.Repeat([]byte("frame"), largestPart/4)
	var h host
	partsAre := func(want int) {
		if parts, err := store.Scalar[int](h.from(), `SELECT COUNT(*) FROM artifact_parts`); err != nil || parts != want {
			t.Errorf("the store has %d parts, not %d (%v)", parts, want, err)
		}
	}
	h = newHost(t, address, map[string]Func{"job": func(_ context.Context, a *Active) error {
		file, _, err := a.Stream("frames.npy")
		if err != nil {
			return err
		}
		defer file.Close()
		_, _ = file.Write(make([]byte, len(content)))
		h.ok(a.Emit("progress", nil))
		partsAre(0)
		_, err = file.WriteAt(content, 0)
		return err
	}})
	id := h.submit(Spec{Kind: "job"})
	h.ok(h.Drive(h.ctx, id))
	h.is(id, Done)
	partsAre(2)
	far := newHost(t, address, nil)
	path, err := far.Artifact(far.from(), id, "frames.npy")
	if got, _ := os.ReadFile(path); err != nil || !bytes.Equal(got, content) {
		t.Errorf("another host got %d bytes of %d (%v)", len(got), len(content), err)
	}
}
