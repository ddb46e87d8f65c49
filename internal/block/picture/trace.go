package picture

import (
	"image"
	"image/color"
	"math"

	"gonum.org/v1/plot/vg"
)

// trace joins points with a smooth line one pixel wide. The plot library's stroker
// takes seconds over the many crossings of noisy data; this takes milliseconds.
func trace(on *image.RGBA, points []vg.Point, ink color.RGBA) {
	blend := func(x, y int, share float64) {
		if !image.Pt(x, y).In(on.Rect) {
			return
		}
		pixel, cover := on.Pix[on.PixOffset(x, y):][:3], int(share*256)
		pixel[0] += uint8((int(ink.R) - int(pixel[0])) * cover >> 8)
		pixel[1] += uint8((int(ink.G) - int(pixel[1])) * cover >> 8)
		pixel[2] += uint8((int(ink.B) - int(pixel[2])) * cover >> 8)
	}
	for i := 1; i < len(points); i++ {
		x, y := float64(points[i-1].X)-0.5, height-float64(points[i-1].Y)-0.5
		dx, dy := float64(points[i].X-points[i-1].X), float64(points[i-1].Y-points[i].Y)
		steps := math.Ceil(max(math.Abs(dx), math.Abs(dy), 1))
		steep := math.Abs(dy) > math.Abs(dx)
		dx, dy = dx/steps, dy/steps
		for range int(steps) {
			if x, y = x+dx, y+dy; steep {
				share := x - float64(int(x))
				blend(int(x), int(y+0.5), 1-share)
				blend(int(x)+1, int(y+0.5), share)
			} else {
				share := y - float64(int(y))
				blend(int(x+0.5), int(y), 1-share)
				blend(int(x+0.5), int(y)+1, share)
			}
		}
	}
}

// pieces splits a line at its gaps.
func pieces(points []vg.Point, joined []bool) (all [][]vg.Point) {
	for i, point := range points {
		if !joined[i] {
			all = append(all, nil)
		}
		all[len(all)-1] = append(all[len(all)-1], point)
	}
	return all
}
