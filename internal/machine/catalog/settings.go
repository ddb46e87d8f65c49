package catalog

import (
	"slices"
	"strings"
)

// Channels lists every channel.
func (c *Catalog) Channels() []string {
	names := make([]string, c.Len())
	for i := range names {
		names[i] = strings.Clone(c.names.at(i))
	}
	return names
}

// Settings lists the channels whose role is Setting. With guess, it adds those that are named or described as a setpoint.
func (c *Catalog) Settings(guess bool) (names []string) {
	for i := range c.Len() {
		if e := c.entry(i); e.Role == Setting || guess && e.Role == "" && e.seemsSetting() {
			names = append(names, e.Channel)
		}
	}
	return names
}

func (e Entry) seemsSetting() bool {
	description := strings.ToLower(e.Description)
	parts := split(e.Channel)
	if len(parts) == 0 || strings.Contains(description, "readback") || strings.Contains(description, "read back") {
		return false
	}
	ending := strings.ToLower(parts[len(parts)-1])
	if slices.Contains([]string{"rb", "rbv", "rdbk", "readback", "mon"}, ending) {
		return false
	}
	return slices.Contains([]string{"sp", "set", "seti", "setpt", "setpoint", "bdes"}, ending) ||
		strings.Contains(description, "setpoint") || strings.Contains(description, "set point")
}
