package changes

import (
	"context"
	"errors"
	"slices"
	"time"

	"tandem/internal/machine/channel"
)

// The places that an earlier value can come from.
const (
	fromArchiver = "archiver"
	fromBaseline = "baseline"
	fromAudit    = "audit log"
)

// mostLaterBaselines bounds the search for a channel that the nearest baseline lacks.
const mostLaterBaselines = 12

// A pastValue is what is known of a channel at an earlier time.
type pastValue struct {
	saved
	source string
	asOf   time.Time
	doubt  string // why it may have changed even if it has this value now
}

// past finds each channel's value at the report's time: in the archiver, and else in the baselines.
func (m *Machine) past(ctx context.Context, names []string, r *Report) (map[string]pastValue, error) {
	earlier := make(map[string]pastValue, len(names))
	for _, name := range names {
		earlier[name] = pastValue{saved: saved{Problem: "no archiver or baseline has its value at that time"}}
	}
	readings, err := m.Archived(ctx, names, r.Since)
	if err != nil && !errors.Is(err, m.NoArchiver) {
		r.warn("The archiver could not be asked: %v.", err)
	}
	archived := 0
	for _, reading := range readings {
		if _, asked := earlier[reading.Channel]; asked && reading.Err == nil {
			earlier[reading.Channel] = pastValue{saved: savedOf(reading), source: fromArchiver, asOf: r.Since}
			archived++
		}
	}
	if archived > 0 {
		r.Sources = append(r.Sources, Source{fromArchiver, r.Since, archived})
	}
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return earlier[name].source != "" })
	if len(missing) == 0 {
		return earlier, nil
	}
	return earlier, m.fillFromBaselines(ctx, missing, earlier, r)
}

// fillFromBaselines takes the last baseline up to the report's time or, if there is none, the first after it.
// A channel that this one lacks is looked for in later ones, which can show a change but cannot rule one out.
func (m *Machine) fillFromBaselines(ctx context.Context, missing []string, earlier map[string]pastValue, r *Report) error {
	from := m.DB.Read(ctx)
	all, err := listBaselines(from)
	if err != nil || len(all) == 0 {
		return err
	}
	all = all[max(0, lastUpTo(all, r.Since)):]
	for i, b := range all[:min(len(all), 1+mostLaterBaselines)] {
		values, err := b.values(from)
		if err != nil {
			return err
		}
		asOf, wanted := b.nearest(r.Since), len(missing)
		missing = slices.DeleteFunc(missing, func(name string) bool {
			value, listed := values[Key(name, m.System)]
			if !listed || value.Problem != "" {
				if listed && i == 0 {
					earlier[name] = pastValue{saved: saved{Problem: "it could not be read at " + clock(asOf) + ": " + value.Problem}}
				}
				return false
			}
			found := pastValue{saved: value, source: fromBaseline, asOf: asOf}
			if i > 0 {
				found.doubt = earlier[name].Problem + "; it has not changed since " + clock(asOf)
			}
			earlier[name] = found
			return true
		})
		if found := wanted - len(missing); found > 0 {
			r.Sources = append(r.Sources, Source{fromBaseline, asOf, found})
			if i == 0 {
				r.warnOfAge(asOf)
			}
		}
		if len(missing) == 0 {
			break
		}
	}
	return nil
}

func (r *Report) warnOfAge(baseline time.Time) {
	switch {
	case baseline.After(r.Since):
		r.warn("The oldest baseline is from %s, so what others changed before that is not seen.", clock(baseline))
	case r.Since.Sub(baseline) > max(time.Minute, r.Until.Sub(r.Since)/10):
		r.warn("The nearest baseline is from %s, so a change may have been made before %s.", clock(baseline), clock(r.Since))
	}
}

// fillFromOwnWrites uses what a plan found before it wrote, where that is older than anything else that is known.
func (m *Machine) fillFromOwnWrites(earlier map[string]pastValue, own ownWrites, since time.Time) (filled bool) {
	for name, known := range earlier {
		writes := own.of(Key(name, m.System))
		first := slices.IndexFunc(writes, func(w ownWrite) bool { return w.Time.After(since) && w.moved() })
		if first < 0 || known.source != "" && !known.asOf.After(writes[first].Time) {
			continue
		}
		found := pastValue{saved: saved{Value: reduced(writes[first].From)}, source: fromAudit, asOf: writes[first].began}
		found.doubt = "it is as a plan found it at " + clock(found.asOf) + ", and nothing earlier is known"
		earlier[name], filled = found, true
	}
	return filled
}

func isInvalid(r channel.Reading) bool { return r.Severity == channel.Invalid || r.Unset }
