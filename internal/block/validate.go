package block

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strings"
)

// Validate says what is wrong with a block that a model wrote. It may not write the runtime's own types.
func (b Block) Validate() error {
	set := map[string]bool{"text": b.Text != "", "json": b.JSON != nil, "table": b.Table != nil, "chart": b.Chart != nil,
		"image": b.Image != nil, "panel": b.Panel != nil, "form": b.Form != nil}
	if _, known := set[b.Type]; !known {
		return fmt.Errorf("its type is %q, not one of %s", b.Type, strings.Join(slices.Sorted(maps.Keys(set)), ", "))
	}
	for field, isSet := range set {
		if isSet != (field == b.Type) || b.Lines != nil {
			return fmt.Errorf("it needs the field %q, and no other but a title", b.Type)
		}
	}
	switch {
	case b.Table != nil && (len(b.Table.Columns) == 0 || b.Table.Rows == nil || slices.ContainsFunc(b.Table.Rows, func(row []string) bool { return len(row) != len(b.Table.Columns) })):
		return errors.New("a table needs columns, and rows with a cell for each")
	case b.Chart != nil && (len(b.Chart.Series) == 0 || slices.ContainsFunc(b.Chart.Series, func(s Series) bool { return len(s.X) != len(s.Y) || len(s.X) == 0 })):
		return errors.New("a chart needs series, each with as many x as y")
	case b.Chart != nil && slices.ContainsFunc(b.Chart.Series, func(s Series) bool { return slices.ContainsFunc(s.X, math.IsNaN) }):
		return errors.New("a chart's x cannot be null; a null y is a gap")
	case b.Image != nil && (!fs.ValidPath(b.Image.Path) || !strings.HasPrefix(b.Image.Path, "runs/") || strings.Count(b.Image.Path, "/") != 2):
		return errors.New("an image's path is that of an artifact: runs/ID/NAME")
	case b.Panel != nil && (len(b.Panel.Items) == 0 || slices.ContainsFunc(b.Panel.Items, func(i Item) bool { return !slices.Contains([]string{"", "ok", "warning", "alarm"}, i.Status) })):
		return errors.New("a panel needs items, and a status is ok, warning or alarm")
	case b.Form != nil:
		return b.Form.validate()
	}
	return nil
}

func (f Form) validate() error {
	if len(f.Fields) == 0 {
		return errors.New("a form needs fields")
	}
	taken := map[string]bool{"": true}
	for _, field := range f.Fields {
		if taken[field.Name] {
			return fmt.Errorf("each field needs a name of its own, and %q is not one", field.Name)
		}
		taken[field.Name] = true
		if !slices.Contains([]string{"text", "number", "boolean", "choice"}, field.Type) || (field.Type == "choice") != (len(field.Choices) > 0) {
			return fmt.Errorf("field %q must be text, number, boolean, or choice with its choices", field.Name)
		}
	}
	return nil
}
