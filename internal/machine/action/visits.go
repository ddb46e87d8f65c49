package action

import (
	"fmt"
	"slices"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/writer"
)

// mostVisits bounds the settings that are remembered, besides the first.
const mostVisits = 16

// visits remembers what was read at recent settings. When the machine is at one again, a reading
// that has not come back shows that it is still following the move.
type visits []visit

type visit struct {
	setting  string
	readings map[string]channel.Reading
}

func (all visits) find(settings []writer.Setting) int {
	setting := fmt.Sprint(settings)
	return slices.IndexFunc(all, func(v visit) bool { return v.setting == setting })
}

// recall gives what some channels last read at a setting, or nil unless all were read there.
func (all visits) recall(settings []writer.Setting, names []string) (before []channel.Reading) {
	at := all.find(settings)
	for i := 0; i < len(names) && at >= 0; i++ {
		reading, read := all[at].readings[names[i]]
		if !read {
			return nil
		}
		before = append(before, reading)
	}
	return before
}

func (all *visits) note(settings []writer.Setting, names []string, readings []channel.Reading) {
	at := all.find(settings)
	if at < 0 {
		if len(*all) > mostVisits {
			*all = slices.Delete(*all, 1, 2)
		}
		at, *all = len(*all), append(*all, visit{fmt.Sprint(settings), map[string]channel.Reading{}})
	}
	for i, reading := range measure.Condensed(readings) {
		(*all)[at].readings[names[i]] = reading
	}
}
