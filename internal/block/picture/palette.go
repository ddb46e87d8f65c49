package picture

import (
	"encoding/binary"
	"image"
	"image/color"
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
	nearest, last, index := map[uint32]uint8{0xfcfcfc: 0}, ^uint32(0), uint8(0)
	for i := range small.Pix {
		if pixel := full.Pix[4*i:]; binary.LittleEndian.Uint32(pixel) != last {
			last = binary.LittleEndian.Uint32(pixel)
			var known bool
			if index, known = nearest[last&0xfcfcfc]; !known {
				index = uint8(palette.Index(color.RGBA{pixel[0], pixel[1], pixel[2], 255}))
				nearest[last&0xfcfcfc] = index
			}
		}
		small.Pix[i] = index
	}
	return small
}
