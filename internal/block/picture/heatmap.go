package picture

import (
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io"
	"math"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/palette/moreland"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"tandem/internal/block"
)

// A HeatMap is a matrix to be drawn with a colour for each number. Row 0 is at the top.
type HeatMap struct {
	Title   string
	Values  []float64 // row after row; one that is not finite is grey
	Columns int
	Units   string // of the values

	// Names label the rows and the columns, as far as there is room. Without them, both are counted from 0.
	RowNames, ColumnNames []string
	// Diverging is for signed numbers: blue below zero and red above it, on one scale.
	Diverging bool
	// Square keeps the cells square, as a camera's pixels are.
	Square bool
}

// PNG draws the matrix beside its scale. Where a pixel covers several cells, it shows their mean.
func (m HeatMap) PNG(w io.Writer) error {
	if m.Columns < 1 || len(m.Values) == 0 || len(m.Values)%m.Columns != 0 {
		return fmt.Errorf("%d numbers do not make rows of %d", len(m.Values), m.Columns)
	}
	const top, bottom, right, barWidth = 64, 44, 130, 18
	pixels, canvas := blankPage()
	page, rows := draw.New(canvas), len(m.Values)/m.Columns
	style := text.Style{Color: color.Black, Font: sans(13), Handler: plot.DefaultTextHandler}
	write := func(x, y int, across text.XAlignment, words string) {
		style.XAlign, style.YAlign = across, draw.YCenter
		page.FillText(style, vg.Point{X: vg.Length(x), Y: vg.Length(height - y)}, words)
	}

	rowLabels, rowWidth := labels(m.RowNames, rows, style)
	columnLabels, columnWidth := labels(m.ColumnNames, m.Columns, style)
	area := image.Rect(margin+max(rowWidth+8, columnWidth/2), top, width-right, height-bottom)
	if m.Square {
		cell := min(float64(area.Dx())/float64(m.Columns), float64(area.Dy())/float64(rows))
		area.Max = area.Min.Add(image.Pt(max(1, int(cell*float64(m.Columns))), max(1, int(cell*float64(rows)))))
	}
	for row := 0; row < rows; row += stride(rows, area.Dy()/legendRow) {
		write(area.Min.X-8, area.Min.Y+(2*row+1)*area.Dy()/(2*rows), draw.XRight, rowLabels(row))
	}
	for column := 0; column < m.Columns; column += stride(m.Columns, area.Dx()/(columnWidth+2*margin)) {
		write(area.Min.X+(2*column+1)*area.Dx()/(2*m.Columns), area.Max.Y+margin, draw.XCenter, columnLabels(column))
	}

	scale := m.colourScale()
	m.paint(pixels, area, scale)
	bar := image.Rect(area.Max.X+margin, top, area.Max.X+margin+barWidth, height-bottom)
	for y := bar.Min.Y; y < bar.Max.Y; y++ {
		for x := bar.Min.X; x < bar.Max.X; x++ {
			pixels.Set(x, y, scale.colours[(bar.Max.Y-1-y)*len(scale.colours)/bar.Dy()])
		}
	}
	for i := range 5 {
		share := float64(i) / 4
		write(bar.Max.X+6, bar.Max.Y-i*bar.Dy()/4, draw.XLeft, strconv.FormatFloat(scale.low*(1-share)+scale.high*share, 'g', 5, 64))
	}
	write(bar.Min.X, top-margin-2, draw.XLeft, shortened(m.Units, 16))
	style.Font = sans(17)
	write(width/2, margin+8, draw.XCenter, shortened(m.Title, 110))
	return (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(w, pixels)
}

// labels names the places along one side, and measures the widest name.
func labels(names []string, count int, style text.Style) (label func(place int) string, widest int) {
	label = strconv.Itoa
	if len(names) == count {
		label = func(place int) string { return shortened(names[place], 30) }
	}
	for place := count - 1; place >= 0; place -= stride(count, 100) {
		widest = max(widest, int(style.Width(label(place))))
	}
	return label, widest
}

// stride is the least round step that takes at most the given number of places out of count.
func stride(count, most int) int {
	for power := 1; ; power *= 10 {
		for _, step := range []int{power, 2 * power, 5 * power} {
			if step*max(most, 1) >= count {
				return step
			}
		}
	}
}

type colourScale struct {
	low, high float64
	colours   []color.Color
}

func (m HeatMap) colourScale() colourScale {
	low, high := math.Inf(1), math.Inf(-1)
	for _, x := range m.Values {
		if block.Finite(x) {
			low, high = min(low, x), max(high, x)
		}
	}
	if low > high {
		low, high = 0, 0
	}
	colours := moreland.ExtendedBlackBody()
	if m.Diverging {
		high = max(high, -low)
		low, colours = 0-high, moreland.SmoothBlueRed()
	}
	colours.SetMin(0)
	colours.SetMax(1)
	return colourScale{low, high, colours.Palette(255).Colors()}
}

func (s colourScale) of(x float64) color.Color {
	if !block.Finite(x) {
		return color.Gray{128}
	}
	share := 0.5
	if s.high > s.low {
		share = (x/2 - s.low/2) / (s.high/2 - s.low/2) // halves cannot overflow
	}
	return s.colours[min(max(int(share*float64(len(s.colours))), 0), len(s.colours)-1)]
}

func (m HeatMap) paint(pixels *image.RGBA, area image.Rectangle, scale colourScale) {
	covered := func(pixel, of, cells int) (from, to int) {
		from = pixel * cells / of
		return from, max(from+1, (pixel+1)*cells/of)
	}
	for y := range area.Dy() {
		firstRow, endRow := covered(y, area.Dy(), len(m.Values)/m.Columns)
		for x := range area.Dx() {
			firstColumn, endColumn := covered(x, area.Dx(), m.Columns)
			sum, count := 0.0, 0.0
			for row := firstRow; row < endRow; row++ {
				for _, value := range m.Values[row*m.Columns:][firstColumn:endColumn] {
					if block.Finite(value) {
						sum, count = sum+value, count+1
					}
				}
			}
			pixels.Set(area.Min.X+x, area.Min.Y+y, scale.of(sum/count))
		}
	}
}
