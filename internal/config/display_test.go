package config

import (
	"errors"
	"strings"
	"testing"
)

func TestAFaultyDisplayIsRefusedWithItsCause(t *testing.T) {
	const pydm, macro = "program = 'pydm'\nfile = 'a.ui'\n", "\nmacros = {P = 'x'}"
	for table, words := range map[string]string{
		"file = 'a.ui'":                                          "either a program or a command",
		pydm + "command = ['x']":                                 "either a program or a command",
		"program = 'phebus'":                                     `did you mean`,
		"program = 'pydm'":                                       "needs a file",
		"program = 'Phoebus'\nfile = 'a.bob'":                    "needs a [phoebus] table",
		pydm + "macros = {'a&b' = ''}":                           "a name is a letter",
		pydm + "[phoebus]\nserver_port = -1":                     "0 to 65535",
		pydm + "[pydm]\ncommand = ['pydm -r']":                   "the program alone",
		pydm + "[phoebus]\ncommand = ['p', '-server', '1']":      "server_port instead",
		"program = 'phoebus'\nmacros = {app = ''}":               "another meaning",
		"program = 'pydm'\nfile = '{P}.ui'" + macro:              "cannot hold a macro",
		"program = 'pydm'\nfile = 'http://web/a.ui'":             "only files",
		"program = 'phoebus'\nfile = 'http://web/a.bob?P=1'":     "without ?",
		"program = 'phoebus'\nfile = 'pv://x y'":                 "http or https",
		"command = ['{P}']" + macro:                              "the program alone",
		"command = ['x', '{Q}']" + macro:                         "does not give",
		"command = ['x', '{file}']":                              "does not give",
		"command = ['x']" + macro:                                "never uses {P}",
		"command = ['x', '--{P}']" + macro:                       "name an option",
		"command = ['x', 'http://{P}/a']" + macro:                "choose a file",
		"command = ['x', 'http://web/a?b=1&{P}=1']" + macro:      "choose a file",
		"command = ['x', '{file}/{P}']\nfile = 'folder'" + macro: "choose a file",
	} {
		if _, err := Parse("[displays.d]\n" + table); !errors.Is(err, Bad) || !strings.Contains(err.Error(), words) {
			t.Errorf("%s\ngot %v, want %q", table, err, words)
		}
	}
}
