package limits

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"tandem/internal/userfile"
)

// A reader walks the TOML library's syntax tree. The library's decoder gives no line
// for a value, and its check for duplicates takes time quadratic in the tables.
type reader struct {
	unstable.Parser
	offset, line int // of the last position asked for

	tables []*table
	byName map[string]*table
	open   *table          // the table of the latest heading
	nested bool            // that heading was [[NAME.requires]]
	headed map[*table]bool // tables whose requires are given by such headings
}

// readTables returns the file's tables, with every key known and every value checked.
func readTables(text string) ([]*table, error) {
	r := &reader{line: 1, byName: map[string]*table{}, headed: map[*table]bool{}}
	r.Reset([]byte(text))
	for r.NextExpression() {
		if err := r.expression(r.Expression()); err != nil {
			return nil, err
		}
	}
	if err := r.Error(); err != nil {
		return nil, r.syntaxFault(err)
	}
	for _, t := range r.tables {
		for i := range t.settings {
			set := &t.settings[i]
			value, err := readValue(set.key, set.value)
			if errors.Is(err, Bad) {
				return nil, err
			}
			if err != nil {
				return nil, faultAt(set.line, "%v", err)
			}
			set.value = value
		}
	}
	return r.tables, nil
}

// lineAt is asked about ever later offsets, so it counts each line end once.
func (r *reader) lineAt(offset uint32) int {
	if to := int(offset); to > r.offset {
		r.line += bytes.Count(r.Data()[r.offset:to], []byte("\n"))
		r.offset = to
	}
	return r.line
}

func (r *reader) syntaxFault(err error) error {
	at := uint32(len(r.Data()))
	if syntax, ok := errors.AsType[*unstable.ParserError](err); ok && len(syntax.Highlight) > 0 {
		at = r.Range(syntax.Highlight).Offset
	}
	line, _, _ := strings.Cut(string(r.Data()[bytes.LastIndexByte(r.Data()[:at], '\n')+1:]), "\n")
	advice := userfile.TOMLAdvice(line)
	if slip := userfile.LineSlip(line); slip != "" {
		return faultAt(r.lineAt(at), "it %s", slip)
	}
	if start := strings.TrimSpace(line); strings.HasPrefix(start, "[") && !strings.ContainsAny(start, `"'`) {
		advice = `; a channel's name goes in straight quotes, as in ["SR01:SETI"]`
	}
	return faultAt(r.lineAt(at), "%v%s", err, advice)
}

func (r *reader) key(node *unstable.Node) (parts []string, line int) {
	for it := node.Key(); it.Next(); {
		parts, line = append(parts, string(it.Node().Data)), r.lineAt(it.Node().Raw.Offset)
	}
	return parts, line
}

func (r *reader) expression(node *unstable.Node) (err error) {
	if node.Kind == unstable.KeyValue && r.open != nil {
		if !r.nested {
			r.open.settings, err = r.appendPair(r.open.settings, node)
			return err
		}
		list := r.open.get("requires").value.([]any)
		list[len(list)-1], err = r.appendPair(list[len(list)-1].([]setting), node)
		return err
	}
	parts, line := r.key(node)
	switch {
	case node.Kind == unstable.ArrayTable:
		return r.openCondition(parts, line)
	case node.Kind == unstable.KeyValue && node.Value().Kind != unstable.InlineTable:
		return faultAt(line, `%q stands above the first table: put it under a heading such as ["SR01:SETI"]`, strings.Join(parts, "."))
	case len(parts) == 2 && (parts[1] == "halt" || parts[1] == "expect"):
		return faultAt(line, "write %[1]s on one line of the channel's own table, as %[1]s = { ... }", parts[1])
	case len(parts) > 1:
		return faultAt(line, "a dot outside quotes makes a table within a table: write the whole name in quotes, as [%q]", strings.Join(parts, "."))
	case r.byName[parts[0]] != nil:
		return faultAt(line, "%q already has a table, on line %d", parts[0], r.byName[parts[0]].line)
	}
	t := &table{name: parts[0], line: line}
	r.tables, r.byName[t.name] = append(r.tables, t), t
	if node.Kind == unstable.KeyValue {
		t.settings, err = r.pairs(node.Value())
		return err
	}
	r.open, r.nested = t, false
	return nil
}

func (r *reader) openCondition(parts []string, line int) error {
	t := r.open
	if t == nil || !slices.Equal(parts, []string{t.name, "requires"}) {
		return faultAt(line, `a table has single brackets; double ones are only for [["NAME".requires]], directly below its table`)
	}
	if !r.headed[t] {
		if earlier := t.get("requires"); earlier != nil {
			return faultAt(line, "requires is already set, on line %d", earlier.line)
		}
		t.settings = append(t.settings, setting{"requires", line, []any{}})
	}
	requires := t.get("requires")
	requires.value = append(requires.value.([]any), []setting{})
	r.headed[t], r.nested = true, true
	return nil
}

func (r *reader) pairs(inline *unstable.Node) (pairs []setting, err error) {
	for it := inline.Children(); it.Next() && err == nil; {
		pairs, err = r.appendPair(pairs, it.Node())
	}
	return pairs, err
}

func (r *reader) appendPair(pairs []setting, node *unstable.Node) ([]setting, error) {
	parts, line := r.key(node)
	key := strings.ToLower(strings.Join(parts, "."))
	if i := slices.IndexFunc(pairs, func(s setting) bool { return s.key == key }); i >= 0 {
		return nil, faultAt(line, "%s is already set, on line %d", key, pairs[i].line)
	}
	if len(pairs) > len(keys) {
		return pairs, nil // some key so far is unknown, and will be reported
	}
	if key == "expect" && node.Value().Kind == unstable.InlineTable {
		states, err := r.states(node.Value())
		return append(pairs, setting{key, line, states}), err
	}
	value, err := r.value(node.Value(), line)
	return append(pairs, setting{key, line, value}), err
}

// states is pairs for a table whose keys are a channel's values: there may be many, and their letter case counts.
func (r *reader) states(inline *unstable.Node) (pairs []setting, err error) {
	seen := map[string]bool{}
	for it := inline.Children(); it.Next(); {
		parts, line := r.key(it.Node())
		key := strings.Join(parts, ".")
		if seen[key] {
			return nil, faultAt(line, "%s is already set", key)
		}
		value, err := r.value(it.Node().Value(), line)
		if err != nil {
			return nil, err
		}
		seen[key], pairs = true, append(pairs, setting{key, line, value})
	}
	return pairs, nil
}

// value returns a string, a bool, a float64, []any, or []setting for an inline table.
func (r *reader) value(node *unstable.Node, line int) (any, error) {
	const exact = 1 << 53
	written := string(node.Data)
	switch node.Kind {
	case unstable.String:
		return written, nil
	case unstable.Bool:
		return written == "true", nil
	case unstable.Integer:
		n, err := strconv.ParseInt(written, 0, 64)
		if err != nil || n > exact || n < -exact {
			return nil, faultAt(line, "%s is too large to be held exactly", written)
		}
		return float64(n), nil
	case unstable.Float:
		x, err := strconv.ParseFloat(strings.ReplaceAll(written, "_", ""), 64)
		if err != nil {
			return nil, faultAt(line, "%s is not a finite number", written)
		}
		return x + 0, nil // -0 + 0 is 0, so both spellings mean the same
	case unstable.InlineTable:
		return r.pairs(node)
	case unstable.Array:
		items := []any{}
		for it := node.Children(); it.Next(); {
			item, err := r.value(it.Node(), line)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		return items, nil
	}
	return nil, faultAt(line, "%s reads as a date or a time, which no key takes", written)
}
