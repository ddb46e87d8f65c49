package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"tandem/internal/fault"
)

// Display is one [displays.NAME] table.
type Display struct {
	Description string            `toml:"description" doc:"What it shows, and what its macros mean."`
	Program     string            `toml:"program" doc:"phoebus or pydm. For any other program, give a command instead."`
	Command     []string          `toml:"command" doc:"A program and its arguments, in which {file} and each macro's {NAME} are filled in."`
	File        string            `toml:"file" doc:"The display's file. For Phoebus or a command, it may be an http or https URL."`
	Macros      map[string]string `toml:"macros" doc:"The only macros that may be given, with their defaults."`
}

// Phoebus is the [phoebus] table.
type Phoebus struct {
	Command    []string `toml:"command" doc:"What starts Phoebus, with any arguments of the site's. Data Browser plots need it too."`
	ServerPort int      `toml:"server_port" doc:"Displays open in the Phoebus that has this -server port. With 0, each starts its own."`
}

// PyDM is the [pydm] table.
type PyDM struct {
	Command []string `toml:"command" doc:"What starts PyDM, with any options of the site's."`
}

// placeholder matches {NAME}. Other braces, such as JSON's, are plain text.
var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{[A-Za-z][A-Za-z0-9_]*\}`) })

// IsWeb reports whether the display's file is a URL.
func (d Display) IsWeb() bool { return strings.Contains(d.File, "://") }

func (c *Config) validateDisplays() error {
	if c.Phoebus.ServerPort < 0 || c.Phoebus.ServerPort > 65535 {
		return errors.New("phoebus.server_port must be from 0 to 65535")
	}
	if slices.Contains(c.Phoebus.Command, "-server") {
		return errors.New("phoebus.command has -server: give the port as phoebus.server_port instead")
	}
	if err := cmp.Or(program("phoebus.command", c.Phoebus.Command), program("pydm.command", c.PyDM.Command)); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(c.Displays)) {
		d, key := c.Displays[name], "displays."+name
		if err := d.validate(key); err != nil {
			return err
		}
		if d.Program == "phoebus" && len(c.Phoebus.Command) == 0 || d.Program == "pydm" && len(c.PyDM.Command) == 0 {
			return fmt.Errorf(`%s needs a [%s] table with the command that starts it, such as command = ["/opt/bin/%[2]s"]`, key, d.Program)
		}
		c.Displays[name] = d
	}
	return nil
}

// program checks the start of an argument list, if there is one.
func program(key string, command []string) error {
	if len(command) > 0 && (strings.TrimSpace(command[0]) == "" || strings.Contains(command[0], " -") || placeholder().MatchString(command[0])) {
		return fmt.Errorf("%s must start with the program alone: make each argument an item of the list", key)
	}
	return nil
}

func (d *Display) validate(key string) error {
	if (d.Program == "") == (len(d.Command) == 0) {
		return fmt.Errorf("%s needs either a program or a command", key)
	}
	if d.Program != "" {
		if err := oneOf(key+".program", &d.Program, "phoebus", "pydm"); err != nil {
			return err
		}
	}
	for _, macro := range slices.Sorted(maps.Keys(d.Macros)) {
		switch braced := "{" + macro + "}"; {
		case placeholder().FindString(braced) != braced:
			return fmt.Errorf("%s has the macro %q, but a name is a letter and then letters, digits or _", key, macro)
		case macro == "file" && d.Program == "", (macro == "app" || macro == "target") && d.Program == "phoebus":
			return fmt.Errorf("%s cannot have a macro called %q, which has another meaning there", key, macro)
		}
	}
	switch {
	case placeholder().MatchString(d.File):
		return fmt.Errorf("%s.file cannot hold a macro: give each file a display of its own", key)
	case d.IsWeb() && d.Program == "pydm":
		return fmt.Errorf("%s.file is a URL, but PyDM opens only files", key)
	case d.IsWeb():
		if u, _ := url.Parse(d.File); webAddress(key, d.File) != nil || u.RawQuery != "" || u.Fragment != "" {
			return fmt.Errorf("%s.file must be a path, or an http or https URL without ? or #", key)
		}
	case d.File == "" && d.Program != "":
		return fmt.Errorf("%s needs a file", key)
	}
	if d.Program != "" {
		return nil
	}
	return cmp.Or(program(key+".command", d.Command), d.validatePlaceholders(key))
}

// validatePlaceholders leaves no place where a macro's value would choose an option or a resource.
func (d *Display) validatePlaceholders(key string) error {
	names := slices.Sorted(maps.Keys(d.Macros))
	if d.File != "" {
		names = append(names, "file")
	}
	unused := slices.Clone(names)
	for _, argument := range d.Command {
		for _, at := range placeholder().FindAllStringIndex(argument, -1) {
			before, name := argument[:at[0]], argument[at[0]+1:at[1]-1]
			inResource := strings.Contains(argument, "://") || strings.Contains(argument, "{file}")
			_, query, _ := strings.Cut(before, "?")
			switch {
			case !slices.Contains(names, name):
				return fmt.Errorf("%s.command has {%s}, which the table does not give%s", key, name, fault.DidYouMean(name, names))
			case name == "file":
			case strings.HasPrefix(before, "-") && !strings.Contains(before, "="):
				return fmt.Errorf("%s.command has %q, where {%s} would name an option: make it an item of its own, or put it after =", key, argument, name)
			case inResource && !strings.Contains(query[strings.LastIndex(query, "&")+1:], "="):
				return fmt.Errorf("%s.command has %q, where {%s} would choose a file or an address: it may only follow ?NAME=", key, argument, name)
			}
			unused = slices.DeleteFunc(unused, func(other string) bool { return other == name })
		}
	}
	if len(unused) > 0 {
		return fmt.Errorf("%s.command never uses {%s}", key, unused[0])
	}
	return nil
}
