// Package convert turns other tools' limits, and what devices say of themselves, into the text of a safety_limits.toml.
//
// It never loosens a limit silently. A channel with a limit that cannot be carried
// over is written as writable = false, and every change of meaning is a Note.
package convert

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/limits"
	"tandem/internal/userfile"
)

// Bad is the fault of a file that cannot be converted at all.
var Bad = fault.Define("limits.import", fault.Invalid,
	"Give Osprey's channel_limits.json, or a CSV file with columns such as channel, min and max.")

// NoSettings is the fault of a draft with nothing to limit.
var NoSettings = fault.Define("limits.no_settings", fault.Invalid, "Name the setpoints. `tandem find --families` shows their patterns.")

const largestFileMB = 64

// A Result is a converted file.
type Result struct {
	TOML   string `json:"toml"` // limits.Parse accepts it; the notes head it as comments
	Tables int    `json:"tables"`
	Notes  []Note `json:"notes"`
}

// A Note is something that was not carried over as it stood.
type Note struct {
	Text     string   `json:"text"`
	Channels []string `json:"channels,omitempty"` // those that it concerns; none for the whole file
}

// String gives the note on one line, with its first few channels.
func (n Note) String() string {
	names := block.Some(n.Channels, ", ")
	return oneLine(strings.TrimPrefix(names+": "+n.Text, ": "))
}

// File is Text for the file at path.
func File(path, system string, survey Survey) (Result, error) {
	text, err := userfile.Read(path, largestFileMB)
	if err != nil {
		return Result{}, err
	}
	return Text(text, path, system, survey)
}

// Text converts Osprey's JSON, which starts with a brace or is named .json, or else a spreadsheet's CSV.
// Names without a scheme belong to system. Messages call the text name. Outside a workspace, survey is nil.
func Text(text, name, system string, survey Survey) (Result, error) {
	o := newOutput(system, "Converted by `tandem limits import`.")
	read := o.readSheet
	if strings.HasPrefix(strings.TrimSpace(text), "{") || strings.HasSuffix(strings.ToLower(name), ".json") {
		read = o.readOsprey
	}
	if err := read(text, name); err != nil {
		return Result{}, err
	}
	if err := o.keepSettings(survey); err != nil {
		return Result{}, err
	}
	return o.result(name)
}

// A draft is one channel's table.
type draft struct {
	name, comment string
	keys          []string // as "key = value"
	closed        string   // why it must be writable = false instead
	readback      string
	permitted     bool // its row says in so many words that it may be written
}

func (d *draft) set(key, value string) { d.keys = append(d.keys, key+" = "+value) }

func (d *draft) setNumber(key string, x float64) { d.set(key, channel.FormatNumber(x)) }

func (d *draft) has(key string) bool {
	return slices.ContainsFunc(d.keys, func(line string) bool { return strings.HasPrefix(line, key+" = ") })
}

func (d *draft) close(format string, args ...any) {
	if d.closed == "" {
		d.closed = fmt.Sprintf(format, args...)
	}
}

func (d *draft) text() string {
	lines := []string{"[" + quote(d.name) + "]"}
	if d.comment != "" {
		lines = append(lines, "# "+oneLine(d.comment))
	}
	if d.closed != "" {
		return strings.Join(append(lines, "writable = false # "+oneLine(d.closed), ""), "\n")
	}
	return strings.Join(slices.Concat(lines, d.keys, []string{""}), "\n")
}

type output struct {
	system string
	drafts []*draft
	byName map[string]*draft
	notes  []Note
	noteAt map[string]int
	origin string

	permissions   bool // the file's format is one for permitting writes
	holdsReadings bool
}

func newOutput(system, origin string) *output {
	return &output{system: system, origin: origin, byName: map[string]*draft{}, noteAt: map[string]int{}, notes: []Note{}}
}

func (o *output) note(text string, channels ...string) {
	at, known := o.noteAt[text]
	if !known {
		at, o.noteAt[text], o.notes = len(o.notes), len(o.notes), append(o.notes, Note{Text: text})
	}
	o.notes[at].Channels = append(o.notes[at].Channels, channels...)
}

func (o *output) add(d *draft) {
	earlier := o.byName[d.name]
	if earlier == nil {
		o.drafts, o.byName[d.name] = append(o.drafts, d), d
	} else if d.closed != "" || !slices.Equal(d.keys, earlier.keys) {
		earlier.close("it is listed more than once, with different limits")
	}
}

func (o *output) result(name string) (Result, error) {
	var tables []string
	for _, d := range o.drafts {
		if _, err := limits.Parse(d.text(), o.system); err != nil {
			d.close("%s", cause(err))
			// Leaving the name out could leave its channel open to a pattern.
			if _, err := limits.Parse(d.text(), o.system); err != nil {
				return Result{}, Bad.New("%s: %s", name, cause(err))
			}
		}
		switch {
		case d.closed != "":
			o.note("not writable until you complete its table, because "+d.closed, d.name)
		case !d.has("writable") && !d.has("allowed") && (!d.has("min") || !d.has("max")):
			o.note("Tandem writes no value to a channel without both min and max, or allowed; add what is missing", d.name)
		}
		tables = append(tables, d.text())
	}
	if tables == nil {
		return Result{}, Bad.New("%s lists no channels", name)
	}
	head := []string{"# " + o.origin + " Read it before you use it."}
	for _, note := range o.notes {
		head = append(head, "# Note: "+note.String())
	}
	return Result{TOML: strings.Join(head, "\n") + "\n\n" + strings.Join(tables, "\n"), Tables: len(tables), Notes: o.notes}, nil
}

// cause drops the line from a fault of limits.Parse, since the user has no such file yet.
func cause(err error) string {
	_, why, _ := strings.Cut(err.Error(), ": ")
	return why
}

func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(c rune) bool { return unicode.IsSpace(c) || unicode.IsControl(c) }), " ")
}

// quote writes a TOML string.
func quote(text string) string {
	var out strings.Builder
	for _, c := range text {
		switch {
		case c == '"' || c == '\\':
			out.WriteString(`\` + string(c))
		case unicode.IsControl(c):
			fmt.Fprintf(&out, `\u%04X`, c)
		default:
			out.WriteRune(c)
		}
	}
	return `"` + out.String() + `"`
}
