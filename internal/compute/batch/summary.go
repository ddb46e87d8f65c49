package batch

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"os"
	"slices"
	"strconv"
	"strings"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/userfile"
)

const summaryHead = "name,source,state"

// ClaimSummary makes sure, before any work, that the summary can be written and would replace nothing but a summary.
func ClaimSummary(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return userfile.Unreadable.New("the summary cannot be written: %w", err)
	}
	defer file.Close()
	if head, _ := bufio.NewReader(file).Peek(len(summaryHead)); len(head) > 0 && string(head) != summaryHead {
		return fault.Usage.New("%s is not a batch's summary, so it is left alone", path).WithHint("Name another file with --summary.")
	}
	return nil
}

// WriteSummary saves the rows as CSV.
func (b *Batch) WriteSummary(path string, rows []Row) error {
	table := [][]string{slices.Concat(strings.Split(summaryHead, ","), b.Kind.Scalars, []string{"run", "warnings", "error"})}
	for _, row := range rows {
		cells := []string{block.Cell(row.Name), block.Cell(row.Source), string(row.State)}
		for _, name := range b.Kind.Scalars {
			cell := ""
			if value, given := row.Scalars[name].(float64); given {
				cell = strconv.FormatFloat(value, 'f', -1, 64)
			}
			cells = append(cells, cell)
		}
		table = append(table, append(cells, row.Run, block.Cell(strings.Join(row.Warnings, " ")), block.Cell(cmp.Or(row.Error, &fault.Error{}).Message)))
	}
	var text bytes.Buffer
	return cmp.Or(csv.NewWriter(&text).WriteAll(table), os.WriteFile(path, text.Bytes(), 0o666))
}
