package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/catalog"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/limits"
	"tandem/internal/machine/plan"
)

// sampled is how many of the catalog's channels are tried, beside all that have limits.
const sampled = 20

// A survey is what the limits and the catalog name, and what the machine says of it.
type survey struct {
	set        *limits.Set
	badLimits  error
	catalog    *catalog.Catalog
	badCatalog error
	unmatched  []limits.Table
	limited    []string // the names that have limits
	identities []*plan.Identity
	asked      map[string]int // by system
	answered   map[string]int
	silent     map[string]*fault.Error // the first failure of each system
}

func (x *examination) surveyed(ctx context.Context) *survey {
	if x.survey != nil {
		return x.survey
	}
	own := x.Config.Control.System
	s := &survey{asked: map[string]int{own: 0}, answered: map[string]int{}, silent: map[string]*fault.Error{}}
	x.survey = s
	s.catalog, s.badCatalog = x.Catalog(ctx)
	if s.set, s.badLimits = limits.Load(x.Config.Path(limits.FileName), own); s.badLimits == nil {
		for _, table := range s.set.Tables() {
			names := []string{table.Name}
			if table.Pattern {
				var err error
				// The catalog's own faults are reported once.
				if names, err = x.Machine.Match(ctx, table.Name); len(names) == 0 && !errors.Is(err, catalog.Incomplete) {
					s.unmatched = append(s.unmatched, table)
				}
			}
			s.limited = append(s.limited, names...)
		}
		s.limited = slices.Compact(slices.Sorted(slices.Values(s.limited)))
		s.identities, s.badLimits = x.Machine.Identify(ctx, s.set, s.limited)
	}
	for _, it := range s.identities {
		s.count(it.System, it.Info.Err)
	}
	if s.catalog != nil {
		all, _ := s.catalog.Match("*") // an empty catalog has no sample
		var sample []string
		for i := 0; i < len(all); i += 1 + len(all)/sampled {
			sample = append(sample, all[i])
		}
		for _, r := range x.Machine.Router.Read(ctx, sample) {
			if address, err := channel.Parse(r.Channel, own); err == nil {
				s.count(address.System(), r.Err)
			}
		}
	}
	return s
}

func (s *survey) count(system string, err *fault.Error) {
	if s.asked[system]++; err == nil {
		s.answered[system]++
	} else if s.silent[system] == nil {
		s.silent[system] = err
	}
}

// addresses says where a system's channels are looked for.
func (x *examination) addresses(system string) string {
	var set []string
	for _, name := range map[string][]string{"tango": {"TANGO_HOST"}, "doocs": {"ENSHOST"},
		"epics": {"EPICS_CA_ADDR_LIST", "EPICS_CA_AUTO_ADDR_LIST", "EPICS_CA_NAME_SERVERS", "EPICS_PVA_ADDR_LIST"}}[system] {
		set = append(set, name+" ("+cmp.Or(os.Getenv(name), "not set")+")")
	}
	if len(set) == 0 {
		return "Check the names, and control.system in tandem.toml."
	}
	return "Check that its servers are up, and " + strings.Join(set, ", ") + ": see docs/" + system + ".md."
}

func (x *examination) control(ctx context.Context) {
	s := x.surveyed(ctx)
	switch {
	case errors.Is(s.badCatalog, catalog.NotConfigured):
		x.warn(catalog.NotConfigured.Hint, "there is no catalog, so nothing can be searched for, completed or matched by a pattern")
	case x.failed("the catalog", s.badCatalog):
	case s.catalog.Warning() != "":
		x.warn("Check its sources, then `tandem find --refresh`.", "%s", s.catalog.Warning())
	}
	for _, system := range slices.Sorted(maps.Keys(s.asked)) {
		switch asked, answered := s.asked[system], s.answered[system]; {
		case asked == 0:
			x.warn("Try one with `tandem get CHANNEL`.", "%s was not tried, since neither the limits nor the catalog name a channel", system)
		case answered == 0:
			x.fail(x.addresses(system), "%s: no channel answers, of %d tried: %s", system, asked, s.silent[system].Message)
		case answered < asked:
			x.warn(s.silent[system].Hint, "%s: only %d of %d channels answer: %s", system, answered, asked, s.silent[system].Message)
		default:
			x.pass("%s: all %d channels that were tried answer", system, asked)
		}
	}
	if twin := x.Machine.Twin; twin != nil {
		if router, err := twin.Open(ctx); !x.failed("the twin", err) {
			_ = router.Close() // it has shown that it answers
		}
	}
}

// A complaint is one thing wrong with one table, however many channels that has.
type complaint struct {
	line      int
	what, fix string
}

func (x *examination) limits(ctx context.Context) {
	s := x.surveyed(ctx)
	if x.failed("", s.badLimits) {
		return
	}
	if len(s.set.Tables()) == 0 && !x.Config.Control.ReadOnly {
		x.warn("List what may be written: see docs/limits.md.", "%s has no table, so nothing can be written", limits.FileName)
	}
	for _, table := range s.unmatched {
		if s.catalog == nil {
			x.warn("Give the workspace a catalog.", "line %d: the pattern %s was not checked", table.Line, table.Name)
		} else {
			x.fail("Correct it; `tandem find` shows the names. Until then it limits nothing that is listed.", "line %d: the pattern %s matches no channel of the catalog", table.Line, table.Name)
		}
	}
	complaints, witnesses := map[complaint][]string{}, map[string][]complaint{}
	unchecked := 0
	for i, it := range s.identities {
		if s.answered[it.System] == 0 {
			unchecked++
			continue
		}
		rule, err := s.set.Rule(it.System, it.Spellings...)
		for _, c := range judge(s.set, it, rule, err) {
			name := s.limited[i]
			if it.Info.Err != nil && s.catalog != nil && s.catalog.Nearest(name) != "" && s.catalog.Nearest(name) != name {
				name += fmt.Sprintf(" (did you mean %q?)", s.catalog.Nearest(name))
			}
			complaints[c] = append(complaints[c], name)
		}
		if rule.Readback != "" && rule.Writable {
			witnesses[rule.Readback] = append(witnesses[rule.Readback], complaint{rule.Lines["readback"], "the readback does not connect", "Correct it, or start its server. Until then writes cannot be confirmed."})
		}
		for _, condition := range rule.Requires {
			witnesses[condition.Channel] = append(witnesses[condition.Channel], complaint{rule.Lines["requires"], "the channel of a condition does not connect", "Correct it, or start its server. Until then writes are refused."})
		}
	}
	for _, r := range x.Machine.Router.Read(ctx, slices.Sorted(maps.Keys(witnesses))) {
		if r.Err != nil {
			for _, c := range slices.Compact(witnesses[r.Channel]) {
				complaints[c] = append(complaints[c], r.Channel)
			}
		}
	}
	for _, c := range slices.SortedFunc(maps.Keys(complaints), func(a, b complaint) int { return cmp.Or(a.line-b.line, strings.Compare(a.what, b.what)) }) {
		x.fail(c.fix, "%s%s: %s", map[bool]string{true: fmt.Sprintf("line %d: ", c.line)}[c.line > 0], c.what, block.Some(complaints[c], ", "))
	}
	if unchecked > 0 {
		x.warn("Mend the control system first.", "channels that were not compared with their devices: %d", unchecked)
	}
	x.otherwise("the limits of %d channels fit their devices, and their readbacks connect", len(s.limited))
}

// judge holds a channel's rule against what its device says.
func judge(set *limits.Set, it *plan.Identity, rule limits.Rule, unruly error) (found []complaint) {
	info, line := it.Info, 0
	for _, table := range set.Explain(it.System, it.Spellings...) {
		if line == 0 || !table.Pattern {
			line = table.Line
		}
	}
	switch {
	case errors.Is(unruly, limits.NotListed): // a wildcard covers no field and no command
		return nil
	case unruly != nil:
		return []complaint{{line, "tables disagree, so writes are refused", limits.Conflict.Hint}}
	case info.Err != nil:
		return []complaint{{line, "the channel does not connect", "Correct the name, or start its server."}}
	case !rule.Writable:
		return nil
	}
	if d := info.Drive; d != nil {
		if below, above := rule.Min != nil && *rule.Min < d.Min, rule.Max != nil && *rule.Max > d.Max; below || above {
			found = append(found, complaint{rule.Lines[map[bool]string{true: "min", false: "max"}[below]], "the limits are wider than the device's own, " + d.String(),
				"Narrow min and max. Tandem already refuses what the device would clamp."})
		}
	}
	if rule.Units != "" && info.Units != "" && !sameUnits(rule.Units, info.Units) {
		found = append(found, complaint{rule.Lines["units"], fmt.Sprintf("the limits are in %s, but the device is in %s", rule.Units, info.Units), "Convert the numbers, and correct units."})
	}
	return found
}

// sameUnits forgives letter case, as in "MM" and "mm", except where it alone tells milli from mega.
func sameUnits(a, b string) bool {
	milliAndMega := len(a) > 1 && len(b) > 1 && a[1:] == b[1:] && (a[:1]+b[:1] == "mM" || a[:1]+b[:1] == "Mm")
	return strings.EqualFold(a, b) && !milliAndMega
}
