//go:build unix

package main

import (
	"fmt"
	"strings"
	"testing"

	"tandem/internal/machine/channel"
	"tandem/internal/run"
	"tandem/internal/testenv/ioc"
)

const longPath = "/data/run-2031/sample-holder-b/frames/a-rather-long-folder-name"

// The database is in Latin-1.
const valuesDB = `
record(waveform, "PATH") { field(FTVL, "CHAR") field(NELM, "256") field(PINI, "YES") }
record(waveform, "BYTES") { field(FTVL, "UCHAR") field(NELM, "8") field(INP, [65, 66]) field(PINI, "YES") }
record(waveform, "LIST") { field(FTVL, "DOUBLE") field(NELM, "4") field(PINI, "YES") }
record(waveform, "NAMES") { field(FTVL, "STRING") field(NELM, "4") field(PINI, "YES") }
record(lso, "LONG") { field(SIZV, "200") field(DOL, {const: "` + longPath + `"}) field(PINI, "YES") }
record(ai, "LINKED") { field(INP, "a:record:with:a:name:that:is:longer:than:a:string NPP NMS") }
record(mbbo, "GAIN") { field(ZRST, "1") field(ONST, "10") field(TWST, "100") field(VAL, "0") field(PINI, "YES") }
record(ao, "BARE") { field(VAL, "1") field(PINI, "YES") }
` + "record(ao, \"GAP\") { field(EGU, \"\xb5m\") field(DESC, \"K\xfchlwasser\") field(VAL, \"1\") field(PINI, \"YES\") }\n" +
	"record(stringout, \"WORD\") { field(VAL, \"K\xfchl\") field(PINI, \"YES\") }\n" +
	"record(bo, \"DOOR\") { field(ZNAM, \"Zu\") field(ONAM, \"Ge\xf6ffnet\") field(VAL, \"0\") field(PINI, \"YES\") }\n"

const valuesLimits = `
["*"]
min = 0
max = 100
["PATH"]
allowed = ["65", "/data/grün/"]
["NAMES"]
allowed = ["a"]
["LONG"]
allowed = ["` + longPath + `", "` + longPath + `/2"]
["WORD"]
allowed = ["Kühl", "Heiß", "Ω"]
["DOOR"]
allowed = ["Zu", "Geöffnet"]
`

func valuesWorkspace(t *testing.T, settings string) (*workspace, *ioc.IOC) {
	t.Parallel()
	machine := ioc.Start(t, valuesDB, ioc.PVA())
	machine.Client("caput", "-S", "PATH", "65")
	return newWorkspace(t, map[string]string{
		"tandem.toml":        "[control]\nsystem = \"epics\"\ntimeout = 20\ncatalog = [\"all.db\", \"more.csv\"]\n" + settings,
		"safety_limits.toml": valuesLimits, "all.db": valuesDB, "more.csv": "channel,units\nBARE,°C\n",
	}, machine.Env()...), machine
}

func valuesOf(w *workspace, names ...string) string {
	var values []string
	for _, r := range ask[[]channel.Reading](w, 0, append([]string{"get"}, names...)...) {
		values = append(values, strings.TrimSpace(r.Value.String()+" "+r.Units))
	}
	return strings.Join(values, " | ")
}

func TestValuesSurviveAPlanItsUndoAndEverySnapshotFormat(t *testing.T) {
	for _, scheme := range []string{"ca", "pva"} {
		t.Run(scheme, func(t *testing.T) {
			w, machine := valuesWorkspace(t, `charset = "ISO-8859-1"`)
			var names, actions []string
			for _, write := range [][2]string{
				{"PATH", `"/data/grün/"`}, {"BYTES", "[1, 2]"}, {"LIST", "[5]"}, {"NAMES", `["a"]`}, {"LONG", `"` + longPath + `/2"`},
				{"GAIN", `"10"`}, {"WORD", `"Heiß"`}, {"DOOR", `"Geöffnet"`},
			} {
				names = append(names, scheme+"://"+write[0])
				actions = append(actions, fmt.Sprintf(`{type: write, channel: "%s://%s", value: %s}`, scheme, write[0], write[1]))
			}
			w.write("change.yaml", "actions: ["+strings.Join(actions, ", ")+"]")
			const before = "65 | [65, 66] | [] | [] | " + longPath + " | 1 | Kühl | Zu"
			equal(t, "the values", valuesOf(w, names...), before)

			changed := ask[run.Run](w, 0, "plans", "run", "change.yaml", "--approve")
			equal(t, "the new values", valuesOf(w, names...), `/data/grün/ | [1, 2] | [5] | ["a"] | `+longPath+"/2 | 10 | Heiß | Geöffnet")
			equal(t, "the server's bytes", machine.Client("caget", "-tS", "PATH"), `/data/gr\xfcn/`)
			w.run(0, "undo", changed.ID, "--approve")
			equal(t, "the values after an undo", valuesOf(w, names...), before)

			for _, file := range []string{"saved.snp", "saved.csv", "saved.sav", "saved.sdds"} {
				w.run(0, append([]string{"snapshots", "save", file}, names...)...)
				w.run(0, "plans", "run", "change.yaml", "--approve")
				w.run(0, "snapshots", "restore", file, "--approve")
				equal(t, "the values from "+file, valuesOf(w, names...), before)
			}
			contains(t, valuesOf(w, scheme+"://LINKED.INP"), "longer:than:a:string NPP NMS")
			equal(t, "the units", valuesOf(w, scheme+"://GAP", scheme+"://BARE"), "1 µm | 1 °C")
			contains(t, w.run(0, "find", "kühlwasser"), "GAP")
			w.write("greek.yaml", `actions: [{type: write, channel: WORD, value: "Ω"}]`)
			w.start("plans", "check", "greek.yaml").expect("ISO-8859-1 lacks").exits(3)
		})
	}
}

func TestTextInAnotherCharsetIsNeverWrittenBackDamaged(t *testing.T) {
	w, _ := valuesWorkspace(t, "")
	w.write("word.yaml", `actions: [{type: write, channel: WORD, value: "Heiß"}]`)
	contains(t, w.run(0, "plans", "check", "word.yaml"), "cannot be undone")
	w.write("tandem.toml", "[control]\ncharset = \"utf-16\"")
	w.start("get", "WORD").expect(`control.charset: "utf-16" is not`).exits(2)
}
