package report

import (
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"tandem/internal/block"
	"tandem/internal/block/picture"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/measure"
)

// A HeatMap is a matrix to be drawn.
type HeatMap = picture.HeatMap

// SaveHeatMap draws a matrix as a PNG file of a run, and returns the block that shows it.
func SaveHeatMap(files measure.Files, name string, matrix HeatMap) (block.Block, error) {
	path, err := files.Save(name, matrix.PNG)
	return block.Block{Type: "image", Title: matrix.Title, Image: &block.Image{Path: path}}, err
}

// SaveLastArray draws the last array of a reading: a frame as an image, and one with a single axis as a line.
// The block is empty if the reading has had no array.
func SaveLastArray(files measure.Files, t *measure.Table, place int) (block.Block, error) {
	numbers, file, err := t.LastArray(place)
	if err != nil || len(numbers) == 0 {
		return block.Block{}, err
	}
	reading, name := t.Reads[place], strings.TrimSuffix(file.Name, ".npy")+".png"
	title := reading + " at the last point"
	t.Legend.Add(name, measure.File{About: "A picture of " + title + "."})
	if numbers, shape := flattened(numbers, file.Shape); len(shape) == 2 {
		return SaveHeatMap(files, name, HeatMap{Title: title, Values: numbers, Columns: shape[1], Units: t.Units[reading], Square: true})
	}
	chart := block.Chart{XLabel: "item", Series: []block.Series{outline(Labelled(t, reading), numbers)}}
	return block.OfChart(title, chart), SaveChart(files, name, title, chart)
}

// flattened takes the mean along an array's shortest axes, such as that of its colours, until at most two are left.
func flattened(numbers []float64, shape []int) ([]float64, []int) {
	shape = slices.DeleteFunc(slices.Clone(shape), func(size int) bool { return size == 1 })
	if len(shape) <= 2 {
		return numbers, shape
	}
	axis, inner := slices.Index(shape, slices.Min(shape)), 1
	for _, size := range shape[axis+1:] {
		inner *= size
	}
	means := make([]float64, len(numbers)/shape[axis])
	for i, x := range numbers {
		means[i/(inner*shape[axis])*inner+i%inner] += x / float64(shape[axis])
	}
	return flattened(means, slices.Delete(shape, axis, axis+1))
}

// outline is an array against its items' places. Of a long one, it keeps the lowest and the highest number of each stretch.
func outline(name string, numbers []float64) block.Series {
	series, stretch := block.Series{Name: name}, 1+(len(numbers)-1)/mostCharted
	for from := 0; from < len(numbers); from += stretch {
		part := numbers[from:min(from+stretch, len(numbers))]
		low, high := floats.MinIdx(part), floats.MaxIdx(part)
		for _, i := range slices.Compact([]int{min(low, high), max(low, high)}) {
			if channel.Finite(part[i]) {
				series.X, series.Y = append(series.X, float64(from+i)), append(series.Y, part[i])
			}
		}
	}
	return series
}
