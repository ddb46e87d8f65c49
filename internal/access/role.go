// Package access says who someone is and what they may do.
//
// A token is shown once and stored only as a hash. Its name is the person. Each operation
// of package ops names the role that it needs.
package access

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"tandem/internal/fault"
	"tandem/internal/run"
)

// Faults of this package.
var (
	Unknown = fault.Define("access.unknown", fault.Refused,
		"Give a valid token with --token, TANDEM_TOKEN or an Authorization: Bearer header. `tandem tokens create` makes one.")
	Forbidden = fault.Define("access.forbidden", fault.Refused, "Ask someone who has that role, or ask an admin for a token with it.")
	NoToken   = fault.Define("token.not_found", fault.NotFound, "List the tokens with `tandem tokens list`.")
)

// A Role includes those before it.
type Role string

// The roles.
const (
	Viewer   Role = "viewer"   // reads, and stops
	Agent    Role = "agent"    // also proposes
	Operator Role = "operator" // also decides and releases
	Admin    Role = "admin"    // also sets budgets and tokens
)

var roles = []Role{Viewer, Agent, Operator, Admin}

// Includes reports whether r may do all that other may. What is no role includes nothing, and nothing includes it.
func (r Role) Includes(other Role) bool {
	needed := slices.Index(roles, other)
	return needed >= 0 && slices.Index(roles, r) >= needed
}

// An Identity is a person and their role.
type Identity struct {
	run.Person
	Role Role `json:"role" enum:"viewer,agent,operator,admin"`
}

// Need refuses what takes a higher role. doing completes "may not".
func (id Identity) Need(role Role, doing string) error {
	if id.Role.Includes(role) {
		return nil
	}
	return Forbidden.New("%s has the role %s, and may not %s: that needs the role %s", id.Name, id.Role, doing, role)
}

// CheckName refuses a name that could pass for another, or for the runtime, in the audit log.
func CheckName(name string) error {
	odd := func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.M, unicode.N) && !strings.ContainsRune(" .@_+-'", r)
	}
	switch {
	case name == "" || utf8.RuneCountInString(name) > 100 || strings.ContainsFunc(name, odd) || name != strings.Join(strings.Fields(name), " "):
		return fault.Usage.New("%.120q cannot be a person's name: use up to 100 letters, digits, single spaces and . @ _ + - '", name)
	case strings.EqualFold(name, run.Tandem.Name) || strings.EqualFold(name, "policy"):
		return fault.Usage.New("the name %q is kept for what Tandem does by itself", name)
	}
	return nil
}
