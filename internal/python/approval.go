package python

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/python/env"
)

// A Vulnerability is one advisory against one package.
type Vulnerability struct {
	Package string   `json:"package"`
	Version string   `json:"version"`
	ID      string   `json:"id"`
	Aliases []string `json:"aliases,omitempty"`
	Summary string   `json:"summary"`
	Fixed   string   `json:"fixed,omitempty" doc:"The first later version without it."`
}

// VulnerabilityTable lays some out.
func VulnerabilityTable(title string, found []Vulnerability) block.Block {
	var rows [][]string
	for _, v := range found {
		rows = append(rows, []string{v.Package, v.Version, v.ID, cmp.Or(v.Fixed, "no fix"), v.Summary})
	}
	return block.OfTable(title, []string{"package", "version", "advisory", "fixed in", "summary"}, rows)
}

// describe fills in what a person sees of a change. With whole, every package is to be installed afresh.
func (r *Runner) describe(ctx context.Context, c *change, whole bool) {
	before, after := c.Before.Versions(), c.After.Versions()
	all := maps.Clone(before)
	maps.Copy(all, after)
	whole = whole || maps.Equal(before, after)
	var rows [][]string
	arriving := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if !whole && before[name] == after[name] {
			continue
		}
		rows = append(rows, []string{name, cmp.Or(before[name], "-"), cmp.Or(after[name], "removed")})
		if after[name] != "" {
			arriving[name] = after[name]
		}
	}
	c.Blocks = append(c.Blocks, block.OfTable("", []string{"package", "now", "new"}, rows))
	if len(arriving) > 0 {
		r.lookUp(ctx, c, arriving)
	}
	if c.Edit != nil && c.Edit.Before.Project != c.Edit.After.Project {
		diff := strings.Split(strings.TrimSuffix(udiff.Unified("", "", c.Edit.Before.Project, c.Edit.After.Project), "\n"), "\n")
		c.Blocks = append(c.Blocks, block.Block{Type: "diff", Title: env.ProjectFile, Lines: diff[2:]}) // without its two names
	}
	c.Blocks = append(c.Blocks, block.OfLines("", r.facts(*c)...))
}

// lookUp adds what is known against the packages that arrive. Not knowing never reads as a clean result.
func (r *Runner) lookUp(ctx context.Context, c *change, arriving map[string]string) {
	var err error
	switch c.Vulnerabilities, err = r.Advisories(ctx, arriving); {
	case err != nil:
		c.Blocks = append(c.Blocks, block.OfLines("", "Vulnerabilities were NOT checked: "+err.Error()+". "+fault.From(err).Hint))
	case len(c.Vulnerabilities) > 0:
		c.Blocks = append(c.Blocks, VulnerabilityTable("Known vulnerabilities", c.Vulnerabilities))
	default:
		c.Blocks = append(c.Blocks, block.OfLines("", fmt.Sprintf("No vulnerability is known. Packages looked up: %d.", len(arriving))))
	}
}

func (r *Runner) facts(c change) []string {
	settings := r.config.Env
	source := cmp.Or(settings.Wheels, fault.Redact(settings.Index), "uv's package index")
	if c.Edit != nil {
		source = "the sources that " + env.ProjectFile + " names"
	}
	facts := []string{"From " + source + ", with each file checked against its hash.", checkNames}
	if !settings.WheelsOnly {
		facts = append(facts, "env.wheels_only is off, so a package's own code may run outside the sandbox to build it.")
	}
	if c.Edit != nil {
		facts = append(facts, env.ProjectFile+" and poetry.lock are updated.")
	} else if c.After.Project != "" {
		facts = append(facts, "The packages of "+c.After.Project+" come first, from where it says. That file is not changed.")
	}
	return facts
}
