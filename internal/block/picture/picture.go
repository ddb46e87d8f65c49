// Package picture draws a chart or a matrix as a PNG.
package picture

import (
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io"

	"git.sr.ht/~sbinet/gg"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"tandem/internal/block"
	"tandem/internal/block/axis"
)

// Sizes are in pixels, which at 72 dots an inch are also points.
const (
	width, height = 1000, 560
	margin        = 16
	legendRow     = 20
	legendRows    = 22
	fewPoints     = 60 // a series this short shows its points
)

// Colours that people with the common colour blindnesses can tell apart, after Okabe and Ito.
var colours = [...]color.RGBA{{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255},
	{230, 159, 0, 255}, {86, 180, 233, 255}, {40, 40, 40, 255}, {136, 34, 85, 255}, {153, 153, 51, 255}, {140, 140, 140, 255}}

// PNG draws the chart. Long series are thinned without losing their peaks.
func PNG(w io.Writer, title string, c block.Chart) error {
	thin := c
	thin.Series = make([]block.Series, len(c.Series))
	joined := make([][]bool, len(c.Series))
	for i, s := range c.Series {
		thin.Series[i], joined[i] = s.Drawn(2 * width)
	}
	x, y := axis.Of(thin, 7, 6)

	p := plot.New()
	p.Title.Text, p.Title.TextStyle.Font, p.Title.Padding = shortened(title, 110), sans(17), 12
	scale(&p.X, x)
	scale(&p.Y, y)

	pixels, canvas := blankPage()
	p.BackgroundColor = nil
	p.Add(traces{thin.Series, joined, x, y, pixels})
	page := draw.Crop(draw.New(canvas), margin, -margin, margin, -margin)
	p.Draw(draw.Crop(page, 0, -drawLegend(page, thin.Series), 0, 0))
	return (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(w, paletted(pixels))
}

// blankPage makes a white image. Left to itself, the library makes it twice, and whitens it a second time with its slow rasteriser.
func blankPage() (*image.RGBA, *vgimg.Canvas) {
	pixels := image.NewRGBA(image.Rect(0, 0, width, height))
	brush := gg.NewContextForRGBA(pixels)
	brush.SetLineCapButt()
	brush.InvertY()
	return pixels, vgimg.NewWith(vgimg.UseImageWithContext(pixels, brush), vgimg.UseDPI(72))
}

func sans(size vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

func shortened(s string, most int) string {
	letters := []rune(block.Line(s))
	if len(letters) > most {
		return string(letters[:most/2]) + "…" + string(letters[len(letters)-most/2:])
	}
	return string(letters)
}

// scale has the plot work in places from 0 to 1, so no value can overflow its arithmetic.
func scale(to *plot.Axis, from axis.Axis) {
	var ticks plot.ConstantTicks
	for _, tick := range from.Ticks {
		ticks = append(ticks, plot.Tick{Value: from.Place(tick.Value), Label: tick.Label})
	}
	to.Min, to.Max, to.Padding = -0.02, 1.02, 0
	to.Label.Text, to.Label.TextStyle.Font, to.Label.Padding = shortened(from.Label, 80), sans(14), 8
	to.Tick.Marker, to.Tick.Label.Font, to.Tick.Length = ticks, sans(13), 5
	to.Width, to.Tick.Width = 1, 1
}

func pen(series int) (draw.LineStyle, draw.GlyphStyle) {
	colour := colours[series%len(colours)]
	shapes := []draw.GlyphDrawer{draw.CircleGlyph{}, draw.BoxGlyph{}, draw.PyramidGlyph{}}
	return draw.LineStyle{Color: colour, Width: 1.5}, draw.GlyphStyle{Color: colour, Radius: 3, Shape: shapes[series%len(shapes)]}
}

// drawLegend draws down the right of the page, and returns the width that it took.
func drawLegend(page draw.Canvas, series []block.Series) vg.Length {
	style := text.Style{Color: color.Black, Font: sans(13), YAlign: draw.YCenter, Handler: plot.DefaultTextHandler}
	var names []string
	var widest vg.Length
	for i, s := range series[:min(len(series), legendRows+1)] {
		name := shortened(s.Name, 44)
		if i == legendRows {
			name = fmt.Sprintf("and %d more", len(series)-i)
		}
		names, widest = append(names, name), max(widest, style.Width(name))
	}
	if widest == 0 {
		return 0
	}
	for i, name := range names {
		at := vg.Point{X: page.Max.X - widest, Y: page.Max.Y - vg.Length(40+i*legendRow)}
		page.FillText(style, at, name)
		if line, glyph := pen(i); i < legendRows {
			page.StrokeLine2(line, at.X-30, at.Y, at.X-6, at.Y)
			page.DrawGlyph(glyph, vg.Point{X: at.X - 18, Y: at.Y})
		}
	}
	return widest + 30 + margin
}

// traces is the plot.Plotter of the grid and the data.
type traces struct {
	series []block.Series
	joined [][]bool
	x, y   axis.Axis
	pixels *image.RGBA
}

func (t traces) Plot(c draw.Canvas, p *plot.Plot) {
	across, up := p.Transforms(&c)
	grid := draw.LineStyle{Color: color.Gray{228}, Width: 1}
	for _, tick := range t.x.Ticks {
		c.StrokeLine2(grid, across(t.x.Place(tick.Value)), c.Min.Y, across(t.x.Place(tick.Value)), c.Max.Y)
	}
	for _, tick := range t.y.Ticks {
		c.StrokeLine2(grid, c.Min.X, up(t.y.Place(tick.Value)), c.Max.X, up(t.y.Place(tick.Value)))
	}
	drawn := 0
	for i, s := range t.series {
		points := make([]vg.Point, len(s.X))
		for j := range points {
			points[j] = vg.Point{X: across(t.x.Place(s.X[j])), Y: up(t.y.Place(s.Y[j]))}
		}
		line, glyph := pen(i)
		every := 1
		if len(points) > fewPoints {
			every = len(points) / 8
		}
		for _, piece := range pieces(points, t.joined[i]) {
			switch {
			case len(piece) == 1 && len(points) > fewPoints:
				c.DrawGlyph(glyph, piece[0])
			case len(points) > fewPoints:
				trace(t.pixels, piece, colours[i%len(colours)])
			case len(piece) > 1:
				c.StrokeLines(line, piece)
			}
		}
		for j := i * every / len(t.series); j < len(points); j += every {
			c.DrawGlyph(glyph, points[j])
		}
		drawn += len(points)
	}
	if drawn == 0 {
		c.FillText(p.Title.TextStyle, c.Center(), "no points")
	}
}
