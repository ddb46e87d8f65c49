package term

import (
	"image"
	"strings"

	"charm.land/lipgloss/v2"
	"golang.org/x/image/draw"
)

// Sketch draws a picture in coloured half blocks, up to 100 columns by 36 rows.
func (r Renderer) Sketch(picture image.Image) string {
	size := picture.Bounds().Size()
	scale := min(float64(min(r.canvasWidth(), 100))/float64(size.X), 72/float64(size.Y))
	small := image.NewRGBA(image.Rect(0, 0, max(1, int(scale*float64(size.X))), max(1, int(scale*float64(size.Y))/2)*2))
	draw.Draw(small, small.Rect, image.White, image.Point{}, draw.Src)
	draw.BiLinear.Scale(small, small.Rect, picture, picture.Bounds(), draw.Over, nil)
	rows := make([]string, small.Rect.Dy()/2)
	for y := range rows {
		for x := range small.Rect.Dx() {
			rows[y] += r.paint(lipgloss.NewStyle().Foreground(small.At(x, 2*y)).Background(small.At(x, 2*y+1)), "▀")
		}
	}
	return strings.Join(rows, "\n")
}
