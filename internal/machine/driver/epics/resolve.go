package epics

import (
	"context"
	"fmt"
	"slices"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
)

// Resolve implements channel.Driver. Each name goes at its own pace, so none waits for another.
func (c *Client) Resolve(ctx context.Context, names []string) []channel.Info {
	infos := make([]channel.Info, len(names))
	c.run(ctx, len(names), func(call *call) {
		for i, name := range names {
			if p := c.byName[name]; p != nil && p.created {
				c.searchNow(p)
			}
			c.read(call, name, true, func(p *pv, reading channel.Reading) {
				switch {
				case reading.Err != nil:
					infos[i].Err = reading.Err
				case !p.created:
					infos[i].Err = c.unanswered(p).Err
				default:
					c.inspect(call, p, reading, &infos[i])
				}
			})
		}
	})
	return infos
}

// inspect reads the fields of a connected channel's record, and fills in info when it has them all.
func (c *Client) inspect(call *call, p *pv, reading channel.Reading, info *channel.Info) {
	k := p.circuit
	r := record{spelling: spell(p.name), described: k.session.Describe(p.id), fields: map[string]field{}}
	r.described.Units = reading.Units
	var failed error
	var arrived func()
	left := 1 // for the real name
	ask := func(names []string) {
		left += len(names)
		for _, name := range names {
			c.probe(call, k, r.record+"."+name, func(f field) {
				if r.fields[name] = f; f.Err != nil && failed == nil {
					failed = f.Err
				}
				arrived()
			})
		}
	}
	arrived = func() {
		if left--; left > 0 {
			return
		}
		if _, asked := r.fields["DMOV"]; failed == nil && r.isMotor() && !asked {
			ask(slices.Concat(motorStates, motorSettings))
			return
		}
		if failed != nil {
			info.Err = fault.From(fmt.Errorf("%s cannot be checked: %w", p.name, failed))
			return
		}
		*info = c.decodedInfo(r.judge())
		info.Server = k.server
		if other, ok := p.contested(); ok {
			info.Obstacle = fmt.Sprintf("two servers answer for it, %s and %s", k.address, other)
		}
		p.resolved, p.obstacle, p.long = k.address, info.Obstacle, nil
		if info.MaxBytes > longestString && r.fields[r.field+"$"].exists() {
			c.read(call, r.longName(), false, func(long *pv, reading channel.Reading) {
				if p.long = long; reading.Err != nil {
					p.long, info.MaxBytes = nil, longestString
					return
				}
				long.resolved, long.obstacle = p.resolved, p.obstacle
			})
		}
	}
	ask(r.companions())
	c.realName(call, k, r.record, func(actual string, err error) {
		if r.actual = actual; err != nil {
			failed = err
		}
		arrived()
	})
}

// Aliases implements channel.Aliaser. An alias is always on the server of its record, so
// only the circuits of names are asked.
func (c *Client) Aliases(ctx context.Context, names, candidates []string) (map[string][]string, error) {
	type place struct {
		circuit *circuit
		record  string
	}
	realNames := map[place]string{}
	owners := make([]*circuit, len(names))
	fields := map[*circuit]map[string]bool{}
	var failed error
	c.run(ctx, len(names), func(call *call) {
		ask := func(k *circuit, record string) {
			if _, asked := realNames[place{k, record}]; asked {
				return
			}
			realNames[place{k, record}] = ""
			c.realName(call, k, record, func(actual string, err error) {
				if realNames[place{k, record}] = actual; err != nil {
					failed = err
				}
			})
		}
		for i, name := range names {
			c.read(call, name, false, func(p *pv, _ channel.Reading) {
				if p == nil || !p.created {
					failed = channel.Unreachable.New("%s is not connected", name)
					return
				}
				k, s := p.circuit, spell(name)
				owners[i] = k
				ask(k, s.record)
				if fields[k] == nil {
					fields[k] = map[string]bool{}
				}
				if fields[k][s.field] {
					return
				}
				fields[k][s.field] = true
				for _, candidate := range candidates {
					if other := spell(candidate); other.field == s.field {
						ask(k, other.record)
					}
				}
			})
		}
	})
	if failed != nil {
		return nil, fmt.Errorf("aliases cannot be checked: %w", failed)
	}

	canonical := func(k *circuit, name string) string {
		s := spell(name)
		return s.canonical(realNames[place{k, s.record}])
	}
	wanted := map[place]bool{}
	for i, name := range names {
		wanted[place{owners[i], canonical(owners[i], name)}] = true
	}
	found := map[string][]string{}
	for k := range fields {
		for _, candidate := range candidates {
			if name := canonical(k, candidate); wanted[place{k, name}] && name != candidate && !slices.Contains(found[name], candidate) {
				found[name] = append(found[name], candidate)
			}
		}
	}
	return found, nil
}
