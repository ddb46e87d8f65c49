package report

import (
	"tandem/internal/block"
	"tandem/internal/block/picture"
	"tandem/internal/machine/measure"
)

// A HeatMap is a matrix to be drawn.
type HeatMap = picture.HeatMap

// SaveHeatMap draws a matrix as a PNG file of a run, and returns the block that shows it.
func SaveHeatMap(files measure.Files, name string, matrix HeatMap) (block.Block, error) {
	path, err := files.Save(name, matrix.PNG)
	return block.Block{Type: "image", Title: matrix.Title, Image: &block.Image{Path: path}}, err
}
