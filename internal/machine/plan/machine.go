package plan

import (
	"context"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/machine/action"
	"tandem/internal/machine/catalog"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/limits"
	"tandem/internal/machine/twin"
	"tandem/internal/run"
)

// A Machine is what plans are checked against and carried out on.
type Machine struct {
	Router *channel.Router
	// Limits returns the limits in force now.
	Limits func(context.Context) (*limits.Set, error)
	// LimitsNow does the same for a plan that is running, quickly enough to be asked before every write.
	LimitsNow func(context.Context) (*limits.Set, error)
	// Match lists the catalog's channels that fit a pattern.
	Match func(ctx context.Context, pattern string) ([]string, error)
	// Suggest adds a likely spelling to the fault of a channel that cannot be reached.
	Suggest func(ctx context.Context, name string, err *fault.Error) *fault.Error
	// AddUnits gives readings the catalog's units where their server has none. It may be nil.
	AddUnits func(context.Context, []channel.Reading)
	// Knobs returns the workspace's combined knobs. It may be nil.
	Knobs func() (map[string]action.Combined, error)
	// Twin is where plans are rehearsed, if anywhere.
	Twin *twin.Twin
	// Position says where a channel lies along the machine. It may be nil.
	Position func(ctx context.Context, name string) (position float64, known bool)
	// Procedures finds and runs their code.
	Procedures Procedures

	runs *run.Runs
}

// An Identity is a channel under all of its names.
type Identity struct {
	ID        string // what it is locked by
	System    string
	Spellings []string // without schemes, the canonical one first
	Info      channel.Info
}

// Identify finds out which channel each name means. Names of one channel share an Identity.
// One that cannot be resolved has Info.Err, and is known only by the name given.
func (m *Machine) Identify(ctx context.Context, set *limits.Set, names []string) ([]*Identity, error) {
	identities, byID := make([]*Identity, len(names)), map[string]*Identity{}
	var records []string
	for i, info := range m.Router.Resolve(ctx, names) {
		address, err := channel.Parse(names[i], m.Router.System)
		if err != nil {
			return nil, err
		}
		system := address.System()
		if info.Err != nil {
			info.Canonical = channel.Normalize(system, address.Name)
		} else if system == "epics" {
			records = append(records, names[i])
		}
		id := system + "://" + info.Canonical
		identity := byID[id]
		if identity == nil {
			identity = &Identity{ID: id, System: system, Spellings: []string{info.Canonical}, Info: info}
			byID[id] = identity
		}
		// The least writable spelling speaks for all, since the plan may use any of them.
		if info.Err != nil || info.Obstacle != "" && identity.Info.Err == nil {
			identity.Info = info
		}
		identity.Spellings, identities[i] = append(identity.Spellings, address.Name), identity
	}
	if len(records) == 0 {
		return identities, nil
	}
	// A table that is written for an alias binds the record under its other names too.
	aliases, err := m.Router.Aliases(ctx, records, set.ExactNames("epics"))
	for canonical, others := range aliases {
		if identity := byID["epics://"+canonical]; identity != nil {
			identity.Spellings = append(identity.Spellings, others...)
		}
	}
	return identities, err
}

// NoMatch is the fault of a pattern that fits no channel.
var NoMatch = fault.Define("plan.no_match", fault.Invalid, "Patterns are matched against control.catalog. Try the pattern with `tandem find`.")

// Expand replaces each pattern and each family among names with the catalog's channels.
func (m *Machine) Expand(ctx context.Context, names []string) ([]string, error) {
	expanded := make([]string, 0, len(names))
	for _, name := range names {
		var matches []string
		if isFamily := strings.HasPrefix(name, catalog.FamilyScheme); isFamily || channel.IsPattern(name) {
			var err error
			// Brackets alone may also be part of a name, or an EPICS array filter.
			if matches, err = m.Match(ctx, name); len(matches) == 0 && (isFamily || strings.ContainsAny(name, "*?")) {
				if err == nil {
					err = NoMatch.New("no channel in the catalog matches %s", name)
				}
				return nil, err
			}
		}
		if len(matches) == 0 {
			expanded = append(expanded, name)
		}
		expanded = append(expanded, matches...)
	}
	return expanded, nil
}
