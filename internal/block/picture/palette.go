package picture

import (
	"encoding/binary"
	"image"
	"image/color"
	"math"
)

// paletted redraws a chart in shades of its own inks, which encodes several times faster than full colour.
func paletted(full *image.RGBA) *image.Paletted {
	const shades = 23
	palette := color.Palette{color.White}
	for _, ink := range append(colours[:], color.RGBA{A: 255}) {
		for shade := 1; shade <= shades; shade++ {
			mix := func(c uint8) uint8 { return uint8(255 - (255-int(c))*shade/shades) }
			palette = append(palette, color.RGBA{mix(ink.R), mix(ink.G), mix(ink.B), 255})
		}
	}
	small := image.NewPaletted(full.Rect, palette)
	nearest := map[uint32]uint8{}
	for i := range small.Pix {
		pixel := binary.LittleEndian.Uint32(full.Pix[4*i:])
		if pixel == math.MaxUint32 { // white is index 0
			continue
		}
		index, known := nearest[pixel&0xf8f8f8]
		if !known {
			index = uint8(palette.Index(color.RGBA{uint8(pixel), uint8(pixel >> 8), uint8(pixel >> 16), 255}))
			nearest[pixel&0xf8f8f8] = index
		}
		small.Pix[i] = index
	}
	return small
}
