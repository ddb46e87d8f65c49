// Package block defines the structured results that a run shows to people.
// Every string in a block is data: a renderer never treats it as markup or control codes.
package block

import "encoding/json"

// A Block is one thing to show. Type names the one field that is set.
type Block struct {
	Type  string          `json:"type" enum:"text,lines,diff,json,table,chart,image,panel,form"`
	Title string          `json:"title,omitempty"`
	Text  string          `json:"text,omitempty"`  // Markdown
	Lines []string        `json:"lines,omitempty"` // plain text, or for a diff the lines of a unified one
	JSON  json.RawMessage `json:"json,omitempty"`
	Table *Table          `json:"table,omitempty"`
	Chart *Chart          `json:"chart,omitempty"`
	Image *Image          `json:"image,omitempty"`
	Panel *Panel          `json:"panel,omitempty"`
	Form  *Form           `json:"form,omitempty"`
}

// A Table is rows of text under a header.
type Table struct {
	Columns []string   `json:"columns"`
	Rows    [][]string `json:"rows"`
}

// A Chart plots series against one horizontal axis.
type Chart struct {
	XLabel string   `json:"x_label,omitempty"`
	YLabel string   `json:"y_label,omitempty"`
	Time   bool     `json:"time,omitempty"` // X is in seconds since 1970
	Series []Series `json:"series"`
}

// A Series is one line of a chart. X and Y are equally long and finite, but for a NaN in Y, which is a gap.
type Series struct {
	Name string    `json:"name"`
	X    []float64 `json:"x"`
	Y    []float64 `json:"y"`
}

// An Image is an artifact, by its path within the workspace.
type Image struct {
	Path string `json:"path"`
}

// A Panel is a few labelled figures, to be taken in at a glance.
type Panel struct {
	Items []Item `json:"items"`
}

// An Item is one figure of a panel.
type Item struct {
	Label  string `json:"label"`
	Value  string `json:"value"`
	Units  string `json:"units,omitempty"`
	Status string `json:"status,omitempty" enum:"ok,warning,alarm"`
}

// A Form asks a person for values. They come back as the conversation's next message: a JSON
// object with the fields' names as keys. A form approves nothing.
type Form struct {
	Fields []Field `json:"fields"`
	Submit string  `json:"submit,omitempty"` // the button's label
}

// A Field is one question of a form.
type Field struct {
	Name     string   `json:"name"`
	Label    string   `json:"label,omitempty"`
	Type     string   `json:"type" enum:"text,number,boolean,choice"`
	Choices  []string `json:"choices,omitempty"`
	Default  string   `json:"default,omitempty"` // as a person would type it
	Required bool     `json:"required,omitempty"`
}

// OfTable makes a table block.
func OfTable(title string, columns []string, rows [][]string) Block {
	return Block{Type: "table", Title: title, Table: &Table{Columns: columns, Rows: rows}}
}

// OfLines makes a block of plain lines.
func OfLines(title string, lines ...string) Block {
	return Block{Type: "lines", Title: title, Lines: lines}
}

// OfChart makes a chart block.
func OfChart(title string, chart Chart) Block {
	return Block{Type: "chart", Title: title, Chart: &chart}
}
