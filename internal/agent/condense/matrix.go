package condense

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
)

// fewCells is the size of a matrix that keeps all of its numbers.
const fewCells = 96

// smallMatrix spells a matrix of few cells with each column's name only once. ok is false for any other tree.
func smallMatrix(tree any) (short Object, ok bool) {
	matrix, _ := tree.(Object)
	var columns []any
	for _, row := range matrix {
		cells, isRow := row.Value.(Object)
		if !isRow {
			return nil, false
		}
		for _, cell := range cells {
			if !slices.Contains(columns, any(cell.Key)) {
				columns = append(columns, cell.Key)
			}
			if _, isNumber := cell.Value.(json.Number); !isNumber || len(matrix)*len(columns) > fewCells {
				return nil, false
			}
		}
	}
	var rows Object
	for _, row := range matrix {
		var numbers []any
		for _, column := range columns {
			numbers = append(numbers, row.Value.(Object).Get(column.(string)))
		}
		rows = append(rows, Field{row.Key, numbers})
	}
	return Object{{"columns", columns}, {"rows", rows}}, len(columns) > 0
}

// margins sums up the rms of each row and of each column, where a family is a matrix. So one weak row or column is named.
func (f *family) margins() Object {
	var rows, columns families
	for _, m := range f.members {
		at := strings.LastIndex(m.name, " / ")
		if at < 0 {
			return nil
		}
		row, column := m.name[:at], m.name[at+len(" / "):]
		rows.add(row, nil, member{name: row, value: m.value})
		columns.add(column, nil, member{name: column, value: m.value})
	}
	if len(rows.list) < 2 || len(columns.list) < 2 {
		return nil
	}
	return Object{{"rms_of_each_row", rows.rmsOfEach().statistics()}, {"rms_of_each_column", columns.rmsOfEach().statistics()}}
}

// rmsOfEach has a member for each family, under the name of that family's first member.
func (f *families) rmsOfEach() *family {
	var all family
	for _, line := range f.list {
		statistics := line.statistics()
		rms := statistics.Get("rms")
		if each, same := statistics.Get("each").(json.Number); same {
			x, _ := each.Float64() // statistics has parsed it
			rms = round(math.Abs(x), listedDigits)
		}
		all.members = append(all.members, member{name: line.members[0].name, value: rms})
	}
	return &all
}
