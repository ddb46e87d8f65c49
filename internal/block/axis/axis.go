// Package axis scales a chart's data and labels its ticks, alike for every renderer.
package axis

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"tandem/internal/block"
)

// An Axis spans Min to Max, which always differ.
type Axis struct {
	Min, Max float64
	Ticks    []Tick
	Label    string
}

// A Tick is a labelled place on an axis. No two labels of a numeric axis are equal.
type Tick struct {
	Value float64
	Label string
}

// Place is where a value lies: 0 at Min and 1 at Max.
func (a Axis) Place(value float64) float64 {
	return min(1, max(0, (value/2-a.Min/2)/(a.Max/2-a.Min/2))) // halves, so that the span cannot overflow
}

// Of fits both axes to a chart of finite points, with about so many ticks on each.
// Times are local.
func Of(c block.Chart, xTicks, yTicks int) (x, y Axis) {
	x = Axis{Min: math.Inf(1), Max: math.Inf(-1), Label: block.Line(c.XLabel)}
	y = Axis{Min: math.Inf(1), Max: math.Inf(-1), Label: block.Line(c.YLabel)}
	for _, s := range c.Series {
		for i := range s.X {
			x.Min, x.Max = min(x.Min, s.X[i]), max(x.Max, s.X[i])
			y.Min, y.Max = min(y.Min, s.Y[i]), max(y.Max, s.Y[i])
		}
	}
	const year3000 = 32503680000
	if c.Time && x.Min <= x.Max && x.Min > -year3000 && x.Max < year3000 {
		x.markTimes(max(xTicks, 2))
	} else {
		x.markNumbers(max(xTicks, 3), counts(c))
	}
	y.markNumbers(max(yTicks, 3), false)
	return x, y
}

// counts reports whether a chart runs along 0, 1, 2 and so on, as steps and items do. No tick belongs between those.
func counts(c block.Chart) bool {
	for _, s := range c.Series {
		if slices.ContainsFunc(s.X, func(x float64) bool { return x < 0 || x != math.Trunc(x) }) {
			return false
		}
	}
	return true
}

func (a *Axis) markNumbers(count int, whole bool) {
	size := max(math.Abs(a.Min), math.Abs(a.Max))
	switch {
	case a.Min > a.Max || size < 1e-280:
		a.Min, a.Max = -1, 1
	case a.Max-a.Min <= size*1e-13:
		a.Min, a.Max = max(a.Min-size/20, -math.MaxFloat64), min(a.Max+size/20, math.MaxFloat64)
	}
	step := roundStep(a.Max/float64(count) - a.Min/float64(count))
	if whole {
		step = max(step, 1)
	}
	last := int(math.Floor(math.Log10(step) + 1e-9)) // the decimal place of the last digit that differs
	size = max(math.Abs(a.Min), math.Abs(a.Max))
	for n := math.Ceil(a.Min/step - 1e-9); n <= a.Max/step+1e-9; n++ {
		value := n * step
		label := strconv.FormatFloat(value, 'f', max(0, -last), 64)
		if n == 0 {
			label = "0"
		} else if size >= 1e7 || size < 1e-4 {
			label = strconv.FormatFloat(value, 'e', max(0, int(math.Floor(math.Log10(size)+1e-9))-last), 64)
		}
		a.Ticks = append(a.Ticks, Tick{value, label})
	}
}

// roundStep is the nearest of 1, 2 or 5 times a power of ten.
func roundStep(rough float64) float64 {
	power := math.Pow10(int(math.Floor(math.Log10(rough))))
	switch lead := rough / power; {
	case lead < 1.5:
		return power
	case lead < 3.3:
		return 2 * power
	case lead < 7.5:
		return 5 * power
	}
	return 10 * power
}

func (a *Axis) markTimes(count int) {
	const minute, hour, day = 60, 3600, 86400
	if a.Max-a.Min < 0.005 {
		a.Min, a.Max = a.Min-1, a.Max+1
	}
	rough := (a.Max - a.Min) / float64(count)
	step, layout, origin := roundStep(rough), "15:04:05.000", "2006-01-02 MST"
	if rough > day {
		step = day * roundStep(rough/day)
	} else if rough > 0.5 {
		for _, step = range []float64{1, 2, 5, 10, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute, hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour, day} {
			if step >= rough*0.8 {
				break
			}
		}
	}
	step = max(step, 0.001)
	switch {
	case step >= day:
		layout, origin = time.DateOnly, ""
	case a.Max-a.Min > day:
		layout = "2 Jan 15:04"
	case step >= minute:
		layout = "15:04"
	case step >= 1:
		layout = time.TimeOnly
	}
	at := func(seconds float64) time.Time { return time.UnixMilli(int64(math.Round(seconds * 1000))) }
	_, offset := at(a.Min).Zone()
	for n := math.Ceil((a.Min + float64(offset)) / step); n*step-float64(offset) <= a.Max; n++ {
		value := n*step - float64(offset)
		if _, later := at(value).Zone(); step >= day {
			value += float64(offset - later) // midnight moves when the clocks change
		}
		a.Ticks = append(a.Ticks, Tick{value, at(value).Format(layout)})
	}
	if origin != "" {
		a.Label = strings.TrimSpace(a.Label + " (from " + at(a.Min).Format(origin) + ")")
	}
}
