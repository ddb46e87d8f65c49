package limits

import (
	"strings"

	"tandem/internal/machine/channel"
)

// A table is one [NAME] of the file.
type table struct {
	name     string // as written
	line     int
	settings []setting

	address    channel.Address
	target     target
	wild       bool
	host, path channel.Pattern
}

// A setting is one key's value, of the type that readValue gives it.
type setting struct {
	key   string
	line  int
	value any
}

// A target is a normalised name or pattern, in the parts that a wildcard cannot cross.
type target struct {
	host  string // TANGO's "host:port/"
	path  string
	field string // EPICS's field and filter, with the dot
}

func targetOf(system, name string) target {
	if system == "sim" {
		system = "epics" // the simulator's names are EPICS names
	}
	name = channel.Normalize(system, name)
	switch system {
	case "epics":
		if dot := strings.IndexByte(name, '.'); dot >= 0 {
			return target{path: name[:dot], field: strings.TrimSuffix(name[dot:], "$")}
		}
	case "tango":
		if host, path, ok := strings.Cut(name, "/"); ok && strings.Contains(host, ":") {
			return target{host: host + "/", path: path}
		}
	}
	return target{path: name}
}

func (t target) String() string { return t.host + t.path + t.field }

// isCommand reports whether the name, or every name that the pattern matches, is a TANGO command's.
func (t target) isCommand(system string) bool {
	return system == "tango" && strings.HasSuffix(t.path, "()")
}

func (t *table) get(key string) *setting {
	for i := range t.settings {
		if t.settings[i].key == key {
			return &t.settings[i]
		}
	}
	return nil
}

func (t *table) shown() Table {
	keys := make(map[string]any, len(t.settings))
	for _, set := range t.settings {
		keys[set.key] = set.value
	}
	return Table{Name: t.name, System: t.address.System(), Pattern: t.wild, Line: t.line, Keys: keys}
}

// compile prepares the table for matching, and reports what is wrong with it taken alone.
func (t *table) compile(system string) (err error) {
	if t.address, err = channel.Parse(t.name, system); err != nil {
		return faultAt(t.line, "%v", err)
	}
	t.target = targetOf(t.address.System(), t.address.Name)
	if channel.IsPattern(t.target.field) {
		return faultAt(t.line, "%q has a wildcard after its dot, but a wildcard never matches a field or a filter: write the field out", t.name)
	}
	t.wild = channel.IsPattern(t.target.String())
	if t.host, err = channel.CompilePattern(t.target.host); err == nil {
		t.path, err = channel.CompilePattern(t.target.path)
	}
	if err != nil {
		return faultAt(t.line, "%v", err)
	}
	if low, high := t.get("min"), t.get("max"); low != nil && high != nil && low.value.(float64) > high.value.(float64) {
		return faultAt(low.line, "min = %s is above max = %s", spell(low.value), spell(high.value))
	}
	if readback := t.get("readback"); readback != nil {
		if err := t.checkReference(readback.line, readback.value.(string)); err != nil {
			return err
		}
	}
	if halt := t.get("halt"); halt != nil {
		if err := t.checkReference(halt.line, halt.value.(Halt).Channel); err != nil {
			return err
		}
	}
	if requires := t.get("requires"); requires != nil {
		for _, condition := range requires.value.([]channel.Condition) {
			if err := condition.Validate(); err != nil {
				return faultAt(requires.line, "%v", err)
			}
			if err := t.checkReference(requires.line, condition.Channel); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *table) matchesPath(system string, name target) bool {
	// Brackets are legal in EPICS names: a table that spells one out must not miss it.
	return name.field == t.target.field && (t.path.Match(name.path) || name.path == t.target.path) && t.address.System() == system
}

// reference splits the name of another channel. One without a scheme takes the table's.
func (t *table) reference(name string) (channel.Address, error) {
	return channel.Parse(name, t.address.Scheme)
}

// checkReference reports a readback, or a halt's or a condition's channel, that cannot be made into a name.
func (t *table) checkReference(line int, name string) error {
	address, err := t.reference(name)
	if err != nil {
		return faultAt(line, "%v", err)
	}
	if !strings.ContainsAny(address.Name, "*?") && !t.wild {
		return nil
	}
	template, err := channel.CompilePattern(address.Name)
	if err != nil {
		return faultAt(line, "%v", err)
	}
	if !t.source(address).CanFill(template) {
		return faultAt(line, "%q has a wildcard with none in %q to take its text from", name, t.name)
	}
	return nil
}

// source is the part of the table's name that fills a reference's wildcards:
// a TANGO host counts only if the reference has one too.
func (t *table) source(reference channel.Address) channel.Pattern {
	if t.target.host == "" || targetOf(reference.System(), reference.Name).host == "" {
		return t.path
	}
	whole, _ := channel.CompilePattern(t.target.host + t.target.path) // compile has passed both halves
	return whole
}

// fullName turns a reference in the matched table into a name that a Router for system takes.
// A TANGO name with no host stays on the channel's own, which spellings name.
func (m match) fullName(name, system string, spellings []string) string {
	address, _ := m.reference(name) // compile has passed it
	if template, err := channel.CompilePattern(address.Name); err == nil && m.wild {
		source, matched := m.source(address), m.spelling.path
		if source.String() != m.target.path {
			matched = m.spelling.host + matched
		}
		if filled, ok := source.Fill(template, matched); ok {
			address.Name = filled
		}
	}
	if address.Scheme == "tango" && m.address.Scheme == "tango" && targetOf("tango", address.Name).host == "" {
		host, suffix := "", ""
		for _, spelling := range append([]string{m.address.Name}, spellings...) {
			if named := targetOf("tango", spelling).host; named != "" && !channel.IsPattern(named) {
				host = named
			}
			if strings.HasSuffix(strings.ToLower(spelling), noDatabase) && !strings.Contains(address.Name, "#") {
				suffix = noDatabase
			}
		}
		address.Name = host + address.Name + suffix
	}
	if plain, err := channel.Parse(address.Name, system); err == nil && plain == address {
		return address.Name
	}
	return address.Scheme + "://" + address.Name
}

// noDatabase ends the name of a TANGO attribute whose host is the device's own server.
const noDatabase = "#dbase=no"
