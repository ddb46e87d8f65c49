package measure

import "fmt"

// A File says what one of a run's files holds.
type File struct {
	About   string     `json:"about"`
	Columns []Quantity `json:"columns,omitempty"`
	Rows    []Quantity `json:"rows,omitempty"`    // of a matrix
	Scanned []Quantity `json:"scanned,omitempty"` // the channels of a for_each, in whose units its values are

	// Of a file of arrays:
	Channel string `json:"channel,omitempty"`
	Units   string `json:"units,omitempty"`
	Type    string `json:"dtype,omitempty"`
	Shape   []int  `json:"shape_of_each,omitempty"`
}

// A Quantity is a name with its units, which are empty if neither its server nor the catalog gives any.
type Quantity struct {
	Name  string `json:"name"`
	Units string `json:"units"`
}

// A Legend holds the descriptions of files, by name, until they are saved.
type Legend map[string]File

// Add describes a file, or describes it anew. It does nothing if there is no legend.
func (l *Legend) Add(name string, file File) {
	if l == nil {
		return
	}
	if *l == nil {
		*l = Legend{}
	}
	(*l)[name] = file
}

// describe enters the table's files in its legend.
func (t *Table) describe() {
	columns := t.Columns()
	table := File{About: "A row for each point: what was set, what was read, and the time."}
	if t.Spreads {
		table.About += " A reading is the mean of several samples, and NAME std is their standard deviation."
	}
	if len(t.arrays) > 0 {
		table.About += " The cell of an array gives its file, and its index along that file's first axis."
	}
	for _, name := range columns {
		table.Columns = append(table.Columns, Quantity{name, t.Units[name]})
	}
	table.Columns = append(table.Columns, Quantity{"time", "UTC"})
	for _, name := range t.ForEach {
		table.Scanned = append(table.Scanned, Quantity{name, t.Units[name]})
	}
	t.Legend.Add(t.Name+".csv", table)
	for _, file := range t.ArrayFiles() {
		name := columns[file.Column]
		about := fmt.Sprintf("The arrays of the column %q of %s.csv. The first axis is the points.", name, t.Name)
		t.Legend.Add(file.Name, File{About: about, Channel: name, Units: t.Units[name], Type: string(file.Item), Shape: file.Shape})
	}
}
