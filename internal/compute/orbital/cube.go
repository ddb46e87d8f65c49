package orbital

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"slices"
)

// WriteCube writes one orbital's values as a Gaussian cube file. The title must be one line.
func (w Wavefunction) WriteCube(to io.Writer, title string, g Grid, values []float32) error {
	out := bufio.NewWriterSize(to, 1<<18) // it keeps its first error for Flush
	text := fmt.Appendf(nil, "%s\nOUTER LOOP: X, MIDDLE LOOP: Y, INNER LOOP: Z\n%5d %11.6f %11.6f %11.6f\n", title, len(w.Atoms), g.Origin[0], g.Origin[1], g.Origin[2])
	for axis, points := range g.Points {
		var step [3]float64
		step[axis] = g.Spacing
		text = fmt.Appendf(text, "%5d %11.6f %11.6f %11.6f\n", points, step[0], step[1], step[2])
	}
	for _, atom := range w.Atoms {
		text = fmt.Appendf(text, "%5d %11.6f %11.6f %11.6f %11.6f\n", atom.Number, float64(atom.Number), atom.At[0], atom.At[1], atom.At[2])
	}
	for row := range slices.Chunk(values, g.Points[2]) {
		for line := range slices.Chunk(row, 6) {
			for _, value := range line {
				text = appendValue(text, float64(value))
			}
			text = append(text, '\n')
		}
		_, _ = out.Write(text)
		text = text[:0]
	}
	return out.Flush()
}

// appendValue is %13.5E for a value in float32's range. Through fmt, writing takes longer than evaluating.
func appendValue(text []byte, value float64) []byte {
	field := [13]byte{' ', ' ', '0', '.', '0', '0', '0', '0', '0', 'E', '+', '0', '0'}
	if value == 0 {
		return append(text, field[:]...)
	}
	if value < 0 {
		field[1], value = '-', -value
	}
	_, binary := math.Frexp(value)
	exponent := int(math.Floor(float64(binary-1) * (math.Ln2 / math.Ln10))) // right, or one too low
	digits := int(value*math.Pow10(5-exponent) + 0.5)
	if digits >= 1e6 {
		exponent++
		digits = int(value*math.Pow10(5-exponent) + 0.5)
	}
	for i := 8; i > 3; i-- {
		field[i], digits = byte('0'+digits%10), digits/10
	}
	if field[2] = byte('0' + digits); exponent < 0 {
		field[10], exponent = '-', -exponent
	}
	field[11], field[12] = byte('0'+exponent/10), byte('0'+exponent%10)
	return append(text, field[:]...)
}
