package tools

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"tandem/internal/agent/condense"
	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/report"
)

// A screen holds about this many readings. Of more, a family of at least leastFamily gets one row.
const screenOfReadings, leastFamily = 48, 5

// readingBlocks lays readings out for the operator. One that failed or is in alarm always has a row of its own.
func readingBlocks(readings []channel.Reading) []block.Block {
	if len(readings) <= screenOfReadings {
		return []block.Block{report.Readings("", readings)}
	}
	var order []string
	families := map[string][]channel.Reading{}
	var single []channel.Reading
	for _, r := range readings {
		if r.Err != nil || r.Severity != channel.NoAlarm || !r.Value.IsNumber() {
			single = append(single, r)
			continue
		}
		key := condense.FamilyOf(r.Channel) + " " + r.Units
		if families[key] == nil {
			order = append(order, key)
		}
		families[key] = append(families[key], r)
	}
	var rows [][]string
	for _, key := range order {
		if len(families[key]) < leastFamily {
			single = append(single, families[key]...)
		} else {
			rows = append(rows, familyRow(families[key]))
		}
	}
	var blocks []block.Block
	if len(rows) > 0 {
		blocks = append(blocks, block.OfTable("By family; `tandem get PATTERN` lists one",
			[]string{"channels", "count", "mean", "rms", "min", "max", "units"}, rows[:min(len(rows), mostShown)]))
	}
	if len(single) > 0 {
		blocks = append(blocks, report.Readings("", single[:min(len(single), mostShown)]))
	}
	if len(rows) > mostShown || len(single) > mostShown {
		blocks = append(blocks, block.OfLines("", "Each table shows only its first "+strconv.Itoa(mostShown)+" rows."))
	}
	return blocks
}

func familyRow(members []channel.Reading) []string {
	var names []string
	var sum, squares float64
	for _, r := range members {
		names = append(names, r.Channel)
		sum, squares = sum+r.Value.Number, squares+r.Value.Number*r.Value.Number
	}
	byValue := func(a, b channel.Reading) int { return cmp.Compare(a.Value.Number, b.Value.Number) }
	least, most := slices.MinFunc(members, byValue).Value.Number, slices.MaxFunc(members, byValue).Value.Number
	row, count := []string{condense.Pattern(names), strconv.Itoa(len(members))}, float64(len(members))
	for _, x := range []float64{sum / count, math.Sqrt(squares / count), least, most} {
		row = append(row, report.Beside(channel.Number(x), most-least))
	}
	return append(row, members[0].Units)
}
