// Package block defines the structured results that a run shows to people.
// Every string in a block is data: a renderer never treats it as markup or control codes.
package block

import "encoding/json"

// A Block is one thing to show. Type names the one field that is set.
type Block struct {
	Type  string          `json:"type" enum:"text,lines,json,table,chart,image"`
	Title string          `json:"title,omitempty"`
	Text  string          `json:"text,omitempty"`  // Markdown
	Lines []string        `json:"lines,omitempty"` // plain text
	JSON  json.RawMessage `json:"json,omitempty"`
	Table *Table          `json:"table,omitempty"`
	Chart *Chart          `json:"chart,omitempty"`
	Image *Image          `json:"image,omitempty"`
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

// A Series is one line of a chart. X and Y are equally long and finite.
type Series struct {
	Name string    `json:"name"`
	X    []float64 `json:"x"`
	Y    []float64 `json:"y"`
}

// An Image is an artifact, by its path within the workspace.
type Image struct {
	Path string `json:"path"`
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
