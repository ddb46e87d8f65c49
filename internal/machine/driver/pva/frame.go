package pva

import (
	"fmt"
	"slices"

	"tandem/internal/machine/channel"
)

// A frame is what is known of an array beside its numbers. Only an NTNDArray has more than its type.
type frame struct {
	item    channel.Item
	isFrame bool
	sizes   []float64 // of its dimensions, the fastest first
	codec   string    // "" unless it is compressed
}

// dimensions reads an NTNDArray's list of them.
func (d *decoder) dimensions(element *node, depth int) {
	d.into.sizes = nil
	for range d.count(1) {
		if d.byte() != 0 {
			d.structure(element, inDimension, 0, true, depth)
		}
	}
}

// describe gives a reading its type and its shape. It refuses a frame whose numbers are not its pixels.
func (f frame) describe(r *channel.Reading) error {
	if r.Value.Kind != channel.KindNumbers {
		return nil
	}
	if f.codec != "" {
		return fmt.Errorf("its frames are compressed with %.40q, which Tandem does not decode. "+
			"Feed its pvAccess plugin from a port before the compression, or from a codec plugin that decompresses", f.codec)
	}
	r.Item = f.item
	if len(f.sizes) == 0 || len(r.Value.Numbers) == 0 {
		return nil
	}
	pixels := 1.0
	for _, size := range slices.Backward(f.sizes) {
		pixels *= float64(max(int(size), 0))
		r.Shape = append(r.Shape, int(size))
	}
	if pixels != float64(len(r.Value.Numbers)) {
		return fmt.Errorf("its frame has %d numbers, but its dimensions are %.80s", len(r.Value.Numbers), fmt.Sprint(f.sizes))
	}
	return nil
}

// arrayItem is the type of an array of this numeric code. Booleans are bytes.
func (c code) arrayItem() channel.Item {
	switch c {
	case codeDouble:
		return channel.Float64
	case codeFloat:
		return channel.Float32
	case codeBoolean:
		return channel.Uint8
	}
	return channel.WholeItem(c.width(), c.isSigned())
}
