package chat

import (
	"bytes"
	"context"
	"image/png"
	"io"
	"strings"

	"tandem/internal/block"
)

// Bounds on a picture that confined code has made, which is decoded outside the sandbox.
const mostPictureBytes, mostPixels = 32 << 20, 25_000_000

// pictures sketches a run's images on a terminal. One that cannot be drawn has been named already.
func (w *watcher) pictures(ctx context.Context, blocks []block.Block) {
	for _, b := range blocks {
		r := renderer(w.out)
		if b.Image == nil || r.Width == 0 || !r.Colour {
			continue
		}
		id, name, _ := strings.Cut(strings.TrimPrefix(b.Image.Path, "runs/"), "/")
		file, err := w.service.Artifact(ctx, id, name)
		if err != nil {
			continue
		}
		content, _ := io.ReadAll(io.LimitReader(file, mostPictureBytes))
		_ = file.Close()
		if size, err := png.DecodeConfig(bytes.NewReader(content)); err != nil || size.Width*size.Height > mostPixels {
			continue
		}
		if picture, err := png.Decode(bytes.NewReader(content)); err == nil {
			w.Live("")
			w.write(w.out, r.Sketch(picture)+"\n")
		}
	}
}
