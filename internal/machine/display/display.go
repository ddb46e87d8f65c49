// Package display opens displays and plots, behind the gate, and gathers the readings of a plot
// in the terminal. A model chooses among configured displays and gives their macros; the only
// kind of file made for it is a plot, which cannot write.
package display

import (
	"encoding/json"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tandem/internal/config"
	"tandem/internal/fault"
)

// Faults of this package.
var (
	Unknown   = fault.Define("display.unknown", fault.NotFound, "Choose a configured display, or add a [displays.NAME] table to tandem.toml.")
	BadMacro  = fault.Define("display.bad_macro", fault.Invalid, "Give only the display's own macros, each with a value such as a channel's prefix.")
	BadPlot   = fault.Define("display.bad_plot", fault.Invalid, "Plot EPICS channels or TANGO attributes over a span of time.")
	NoPhoebus = fault.Define("display.no_phoebus", fault.Invalid, "Set phoebus.command in tandem.toml.")
)

// Arguments is the argument list that opens a configured display, with the given macros in
// place of their defaults. It is to be run in the workspace.
func Arguments(c *config.Config, name string, given map[string]string) ([]string, error) {
	d, ok := c.Displays[name]
	if !ok {
		return nil, Unknown.New("there is no display %.60q%s", name, choices(name, c.Displays))
	}
	macros := map[string]string{}
	maps.Copy(macros, d.Macros)
	for _, macro := range slices.Sorted(maps.Keys(given)) {
		usual, declared := d.Macros[macro]
		if !declared {
			return nil, BadMacro.New("the display %s has no macro %.60q%s", name, macro, choices(macro, d.Macros))
		}
		if why := objection(given[macro]); why != "" && given[macro] != usual {
			return nil, BadMacro.New("the macro %s = %.60q %s", macro, given[macro], why)
		}
		macros[macro] = given[macro]
	}

	file := d.File
	if !d.IsWeb() {
		file = absolute(c, file)
	}
	switch d.Program {
	case "phoebus":
		return phoebus(c.Phoebus, file, d.IsWeb(), macros), nil
	case "pydm":
		// PyDM hands everything after the file to the display, so the option comes first.
		encoded, _ := json.Marshal(macros) // texts always encode
		return slices.Concat(c.PyDM.Command, []string{"-m", string(encoded), file}), nil
	}
	pairs := []string{"{file}", file}
	for macro, value := range macros {
		pairs = append(pairs, "{"+macro+"}", value)
	}
	argv, once := slices.Clone(d.Command), strings.NewReplacer(pairs...)
	for i := range argv {
		argv[i] = once.Replace(argv[i])
	}
	return argv, nil
}

func choices[T any](wrong string, known map[string]T) string {
	names := slices.Sorted(maps.Keys(known))
	if len(names) == 0 {
		return " (there are none)"
	}
	if guess := fault.DidYouMean(wrong, names); guess != "" || len(names) > 20 {
		return guess
	}
	return " (there are " + strings.Join(names, ", ") + ")"
}

// absolute also keeps a file's name from being taken for an option.
func absolute(c *config.Config, path string) string {
	if whole, err := filepath.Abs(c.Path(path)); err == nil {
		return whole
	}
	return "." + string(filepath.Separator) + path
}

// objection says why a value may not be a macro's. Quoting would not do: a display pastes
// macros as they are into its scripts, its shell commands and the names of other displays.
func objection(value string) string {
	const longest, alphanumeric = 200, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
	switch other := strings.TrimLeft(value, alphanumeric+"-:./{}"); {
	case len(value) > longest:
		return "is longer than " + strconv.Itoa(longest) + " characters"
	case other != "":
		return "has " + strconv.Quote(string([]rune(other)[:1])) + ", but may hold only letters, digits and _ - : . / { }"
	case value == "" || !strings.Contains(alphanumeric, value[:1]):
		return "must start with a letter, a digit or _"
	case strings.Contains(value, "..") || strings.Contains(value, ":/") || strings.Contains(value, "//"):
		return "looks like a path or an address"
	}
	return ""
}

// longestForwarded is what fits, with a line end, in the buffer through which one Phoebus
// passes its arguments to another. More makes it fail.
const longestForwarded = 199

// phoebus opens a file as a URL, since a plain path with ? or : in it would be taken for one.
func phoebus(p config.Phoebus, file string, web bool, macros map[string]string) []string {
	resource := &url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(file), "/")}
	if web {
		resource, _ = url.Parse(file) // config has checked it
	}
	query := url.Values{}
	for macro, value := range macros {
		query.Set(macro, value)
	}
	resource.RawQuery = query.Encode()
	open := []string{"-resource", resource.String()}
	if p.ServerPort != 0 && len(strings.Join(open, "|")) <= longestForwarded {
		open = append([]string{"-server", strconv.Itoa(p.ServerPort)}, open...)
	}
	return slices.Concat(p.Command, open)
}
