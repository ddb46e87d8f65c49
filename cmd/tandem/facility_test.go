//go:build linux

package main

import (
	"path/filepath"
	"strings"
	"testing"

	"tandem/internal/machine/limits"
	"tandem/internal/machine/limits/convert"
	"tandem/internal/testenv"
	virtual "tandem/internal/testenv/ring"
)

// diamondsFile is one of those that come with the virtual accelerator's packages.
func diamondsFile(t *testing.T, pkg, name string) string {
	return fileText(t, testenv.Root(), filepath.Join(".tools/ring/lib/python3.12/site-packages", pkg, "data/I04", name))
}

func TestAFacilitysOwnFilesLeadToLimitsAndAScan(t *testing.T) {
	t.Parallel()
	machine := virtual.Start(t)
	catalog := diamondsFile(t, "pytac", "epics_devices.csv")
	w := newWorkspace(t, map[string]string{"epics_devices.csv": catalog}, machine.Env()...)
	page := inRepository(t, "docs/facility.md")
	commands := strings.Join(fenced(page, "sh"), "")
	patient := strings.Replace(commands, "cd ring\n", "cd ring\nsed -i 's/\"2s\"/\"12s\"/' tandem.toml\n", 1) // the tests keep the host busy
	user := follow(w, "umask 022\n"+patient+"cat runs/*/scan-1.csv\n")
	user.expect("tandem ask scan").expect("Approve?").press("y\r").expect("+ cat runs").expect("\n0.1,").exits(0)
	contains(t, fileText(t, w.dir, "ring/safety_limits.toml"), fenced(page, "toml")[0])

	// Diamond's list of limits has readings and settings alike.
	ring := newWorkspace(t, map[string]string{"epics_devices.csv": catalog, "limits.csv": diamondsFile(t, "virtac", "limits.csv"),
		"tandem.toml": "[control]\nsystem = \"epics\"\ncatalog = [\"epics_devices.csv\"]\ntimeout = \"10s\"\n"}, machine.Env()...)
	set, err := limits.Parse(ask[convert.Result](ring, 0, "limits", "import", "limits.csv").TOML, "epics")
	if err != nil {
		t.Fatal(err)
	}
	writable := 0
	for _, table := range set.Tables() {
		if rule, _ := set.Rule("epics", table.Name); rule.Writable {
			writable++
			if !strings.Contains(catalog, ","+rule.Readback+","+table.Name) {
				t.Errorf("%s is writable with the readback %q", table.Name, rule.Readback)
			}
		}
	}
	if writable < 900 {
		t.Errorf("only %d settings are writable", writable)
	}
}
