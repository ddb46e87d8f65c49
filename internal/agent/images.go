package agent

import (
	"bytes"
	"context"
	"image"
	_ "image/jpeg" // for image.Decode
	"image/png"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/image/draw"

	"tandem/internal/llm"
	"tandem/internal/run"
	"tandem/internal/store"
)

const (
	mostImages    = 4    // of one result
	longestSide   = 1200 // in pixels
	imageTokens   = 2000 // the most that providers count for an image of that size
	largestImage  = 3 << 20
	largestSource = 32 << 20 // in bytes, and in pixels
)

func (l *Loop) readArtifact(ctx context.Context, name string) ([]byte, error) {
	local, err := l.Runs.Artifact(l.Runs.DB.Read(ctx), path.Base(path.Dir(name)), path.Base(name))
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(local); err == nil && info.Size() > largestSource {
		return nil, run.NoArtifact.New("%s is too large to show", name)
	}
	return os.ReadFile(local)
}

// attach adds the first few images that can be read to a tool's message, and names the rest as not shown.
func (l *Loop) attach(ctx context.Context, a *run.Active, message llm.Message, paths []string) llm.Message {
	var shown []llm.Image
	for _, name := range paths {
		if len(shown) < mostImages {
			if picture, err := l.fitted(ctx, a, name); err == nil {
				shown = append(shown, picture)
				continue
			}
		}
		if len(message.Images) < mostImages {
			message.Images = append(message.Images, llm.Image{Path: name})
		}
	}
	message = message.WithoutImages()
	message.Images = shown
	return message
}

// fitted returns an artifact as an image that every provider takes. A large one is saved again, smaller.
func (l *Loop) fitted(ctx context.Context, a *run.Active, name string) (llm.Image, error) {
	data, err := l.readArtifact(ctx, name)
	if err != nil {
		return llm.Image{}, err
	}
	size, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil || size.Width*size.Height > largestSource {
		return llm.Image{}, run.NoArtifact.New("%s is no image that can be shown", name)
	}
	source, _, err := image.Decode(bytes.NewReader(data)) // a broken one would fail every later request
	if err != nil {
		return llm.Image{}, err
	}
	side := max(size.Width, size.Height)
	if side <= longestSide && len(data) <= largestImage {
		return llm.Image{Path: name, MediaType: "image/" + format, Data: data}, nil
	}
	const smallerSide = 900 // even noise then stays under largestImage
	scale := min(float64(smallerSide)/float64(side), 1)
	small := image.NewRGBA(image.Rect(0, 0, max(1, int(scale*float64(size.Width))), max(1, int(scale*float64(size.Height)))))
	draw.Draw(small, small.Bounds(), image.White, image.Point{}, draw.Src)
	draw.BiLinear.Scale(small, small.Bounds(), source, source.Bounds(), draw.Over, nil)
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, small); err != nil {
		return llm.Image{}, err
	}
	name, err = saver(a)(store.NewID("small-")+"-"+strings.TrimSuffix(path.Base(name), path.Ext(name))+".png", encoded.Bytes())
	return llm.Image{Path: name, MediaType: "image/png", Data: encoded.Bytes()}, err
}

// withImages reads a request's images from their artifacts, if the model takes them and they are still there.
func (l *Loop) withImages(ctx context.Context, model Model, request llm.Request) llm.Request {
	request.Messages = slices.Clone(request.Messages)
	for i, m := range request.Messages {
		m.Images = slices.Clone(m.Images)
		shown := model.TakesImages()
		for j := 0; j < len(m.Images) && shown; j++ {
			var err error
			m.Images[j].Data, err = l.readArtifact(ctx, m.Images[j].Path)
			shown = err == nil
		}
		if request.Messages[i] = m; !shown {
			request.Messages[i] = m.WithoutImages()
		}
	}
	return request
}
