package catalog

import (
	"fmt"
	"strings"
)

// Silent lists the TANGO devices, as domain/family/member, that a source could not list. Wrap it in an Incomplete fault.
type Silent []string

func (s Silent) Error() string {
	return fmt.Sprintf("the catalog lacks the TANGO devices that did not answer (%d, such as %s)", len(s), strings.Join(s[:min(3, len(s))], ", "))
}

// Covers refuses a pattern of TANGO names, without its scheme, that a silent device's attributes might fit.
// Its matches would pass for all that there are.
func (c *Catalog) Covers(pattern string) error {
	parts := strings.Split(strings.ToLower(pattern), "/")
	if strings.Contains(parts[0], ":") { // a database's host and port
		parts = parts[1:]
	}
	lead := strings.Join(parts, "/")
	if wild := strings.IndexAny(lead, `*?[{\`); wild >= 0 {
		lead = lead[:wild]
	}
	var missed Silent
	for _, device := range c.silent {
		if prefix := strings.ToLower(device) + "/"; strings.HasPrefix(prefix, lead) || strings.HasPrefix(lead, prefix) {
			missed = append(missed, device)
		}
	}
	if missed == nil {
		return nil
	}
	return Incomplete.New("%s may fit channels that are not known: %w", pattern, missed).
		WithHint("Narrow the pattern or name the channels. When the devices are up, run `tandem find --refresh`.")
}
