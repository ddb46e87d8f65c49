package action

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"tandem/internal/block"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/report"
)

// openTable starts the table of the action under way, which will have total rows, or that many more if its points are fixed.
// The table comes with the units of its derived columns, and gets those of its channels.
func (s *Stage) openTable(t *measure.Table, total int) error {
	t.Name = fmt.Sprintf("%s-%d", t.Name, s.Number)
	derived := t.Units
	t.Units, t.Legend = map[string]string{}, &s.Legend
	for _, name := range t.Columns() {
		t.Units[name] = s.Units(name)
	}
	maps.Copy(t.Units, derived)
	for i := 0; t.Spreads && i < len(t.Reads); i++ {
		t.Units[t.Reads[i]+" std"] = t.Units[t.Reads[i]]
	}
	for _, name := range t.ForEach {
		t.Units[name] = s.Units(name)
	}
	if len(t.ForEach) > 0 && !slices.ContainsFunc(t.ForEach, func(name string) bool { return t.Units[name] != t.Units[t.ForEach[0]] }) {
		t.Units["value"] = t.Units[t.ForEach[0]]
	}
	if s.rehearsing() {
		return nil
	}
	if err := t.Open(s.Files); err != nil {
		return err
	}
	return s.Host.Follow(t, total)
}

// sharedUnits are those that all of some channels have, or else "".
func (s *Stage) sharedUnits(names []string) string {
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return s.Units(name) != s.Units(names[0]) }) {
		return ""
	}
	return s.Units(names[0])
}

// closeTable finishes a table, and enters it in the result with its flags. Even a failed action keeps the points that it took.
func (s *Stage) closeTable(t *measure.Table, summary report.Table, chart block.Chart) {
	if s.rehearsing() {
		return
	}
	stored := s.Host.Follow(nil, 0)
	closed := t.Close()
	summary.Action, summary.Points, summary.CSV = s.Number, len(t.Rows), t.Path
	for _, file := range t.ArrayFiles() {
		summary.Arrays = append(summary.Arrays, file.Path)
	}
	s.Result.Tables = append(s.Result.Tables, summary)
	warning, flagged := report.SaveFlags(s.Files, s.Number, t)
	if warning != "" {
		s.Result.Warn(warning)
	}
	s.noteUnsaved(errors.Join(stored, closed, flagged))
	s.show(t.Name+".png", fmt.Sprintf("Action %d: %s", s.Number, report.Count(len(t.Rows), "point")), chart)
	s.showArrays(t)
}

// showArrays adds the last array of the first few readings to the result, and warns of those whose files lack some points.
func (s *Stage) showArrays(t *measure.Table) {
	const mostPictures = 4
	var pictured, uneven []string
	for _, file := range t.ArrayFiles() {
		place := file.Column - len(t.Set)
		if place >= len(t.Reads) {
			break
		}
		name := t.Reads[place]
		if file.Count != len(t.Rows) && !slices.Contains(uneven, name) {
			uneven = append(uneven, name)
		}
		if len(pictured) == mostPictures || slices.Contains(pictured, name) {
			continue
		}
		pictured = append(pictured, name)
		picture, err := report.SaveLastArray(s.Files, t, place)
		if s.noteUnsaved(err); err == nil && picture.Type != "" {
			s.Charts = append(s.Charts, picture)
		}
	}
	if len(uneven) > 0 {
		s.Result.Warn(fmt.Sprintf("Action %d: %s changed in size or type, so no one file has all the points. %s says where each array is.",
			s.Number, block.Some(uneven, ", "), t.Path))
	}
}

// show adds a chart to the result, and saves its picture.
func (s *Stage) show(file, title string, chart block.Chart) {
	if len(chart.Series) > 0 && !s.rehearsing() {
		s.Charts = append(s.Charts, block.OfChart(title, chart))
		s.savePlot(file, title, chart)
	}
}

func (s *Stage) savePlot(file, title string, chart block.Chart) {
	s.Legend.Add(file, measure.File{About: "A plot. " + title + "."})
	s.noteUnsaved(report.SaveChart(s.Files, file, title, chart))
}

// noteUnsaved keeps the first failure to save a file, for which the plan fails once its action has ended.
func (s *Stage) noteUnsaved(err error) {
	if err != nil && s.unsaved == nil {
		s.unsaved = err
		s.Result.Warn(fmt.Sprintf("The files of action %d could not be saved whole: %s", s.Number, err))
	}
}
