package tango

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"tandem/internal/machine/channel"
)

// An alias is what a database last said that a name stands for.
type alias struct {
	target   name
	asked    time.Time
	resolved name // the target that Resolve last reported, and so the one that was approved
}

// expand replaces an alias with the full name. What is younger than age is not asked
// again; an age of 0 is Resolve's.
func (d *driver) expand(ctx context.Context, n name, age time.Duration) (name, error) {
	if !n.isAlias() {
		return n, nil
	}
	d.mu.Lock()
	known := d.aliases[n]
	d.mu.Unlock()
	if time.Since(known.asked) < age {
		return known.target, nil
	}
	target, err := d.lookUpAlias(ctx, n)
	if err != nil {
		return name{}, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	known = alias{target: target, asked: time.Now(), resolved: d.aliases[n].resolved}
	if age == 0 {
		known.resolved = target
	}
	d.aliases[n] = known
	return target, nil
}

func (d *driver) lookUpAlias(ctx context.Context, n name) (name, error) {
	query, word, rest := "DbGetAttributeAlias", n.member, ""
	if n.device != "" {
		query, word, rest = "DbGetAliasDevice", n.device, "/"+n.member
	}
	full, err := d.lookUpName(ctx, n.host, query, word)
	if err != nil {
		return name{}, err
	}
	target, err := parseName(full + rest)
	if err != nil || target.isAlias() || target.host != "" {
		return name{}, channel.BadName.New("the TANGO database has no alias %q", word)
	}
	target.host = n.host
	return target, nil
}

// prefix is what goes before a device's name in its channels' canonical names. It is
// empty for a device that TANGO_HOST leads to, however this place reached it.
func (d *driver) prefix(ctx context.Context, p place, v *device) (string, error) {
	if p.host == "" {
		return "", nil
	}
	if d.tangoHost != "" {
		var same bool
		err := d.withDevice(ctx, place{device: p.device}, func(usual *device) (err error) {
			if same = usual.reference.Key == v.reference.Key && usual.conn.Peer() == v.conn.Peer(); same {
				return nil
			}
			// Before calling it another device, be sure that it is not this one's past self.
			_, err = usual.call(ctx, "_get_name", nil)
			return err
		})
		if same {
			return "", nil
		}
		if err != nil && !d.isElsewhere(ctx, p.device, v) {
			return "", channel.Unreachable.New("it may or may not be the device of that name on TANGO_HOST: %w", err).
				WithHint("Correct TANGO_HOST, or unset it if it is not in use.")
		}
	}
	host, err := normalHost(ctx, p.host)
	return host + "/", err
}

// isElsewhere reports whether TANGO_HOST's entry for a device, which does not answer, rules out v.
func (d *driver) isElsewhere(ctx context.Context, device string, v *device) bool {
	entry, err := d.locate(ctx, place{device: device})
	return because(err, "DB_DeviceNotDefined") || errors.Is(err, errNotRunning) || err == nil && entry.Key != v.reference.Key
}

// rootOf is the name of the attribute that a forwarded one stands for.
func rootOf(n name, root string) (name, error) {
	target, err := parseName(strings.TrimPrefix(strings.ToLower(root), "tango://"))
	if target.host == "" && !n.direct {
		target.host = n.host
	}
	return target, err
}

// Aliases implements channel.Aliaser. It knows the aliases of each attribute and device
// on the way from a name to its root, and every spelling of their hosts.
func (d *driver) Aliases(ctx context.Context, names, candidates []string) (map[string][]string, error) {
	byPath := map[string][]string{}
	for _, candidate := range candidates {
		if n, err := parseName(candidate); err == nil {
			byPath[n.path()] = append(byPath[n.path()], candidate)
		}
	}
	found := map[string][]string{}
	if len(byPath) == 0 {
		return found, nil
	}
	for i, it := range d.resolve(ctx, names, 0) {
		if it.err != nil {
			return nil, readFault(names[i], it.err)
		}
		canonical := it.info.Canonical
		for step := it; step != nil; step = step.root {
			others, err := d.otherNames(ctx, step, byPath)
			if err != nil {
				return nil, readFault(names[i], err)
			}
			for _, other := range others {
				if channel.Normalize("tango", other) != canonical && !slices.Contains(found[canonical], other) {
					found[canonical] = append(found[canonical], other)
				}
			}
		}
	}
	return found, nil
}

func (d *driver) otherNames(ctx context.Context, it *item, byPath map[string][]string) (others []string, err error) {
	n, hosts := it.name, []string{it.name.host}
	if it.prefix == "" {
		usual, _ := d.databaseAddresses("") // an empty prefix came from there
		n.host, n.direct, hosts = "", false, append(usual, it.name.host, it.info.Server)
	}
	paths := []string{n.path()}
	if !n.direct {
		device, err := d.lookUpName(ctx, n.host, "DbGetDeviceAlias", n.device)
		if err != nil {
			return nil, err
		}
		attribute, err := d.lookUpName(ctx, n.host, "DbGetAttributeAlias2", n.path())
		if err != nil {
			return nil, err
		}
		if paths = append(paths, attribute); device != "" {
			paths = append(paths, device+"/"+n.member)
		}
	}
	for _, path := range paths {
		for _, candidate := range byPath[path] {
			other, _ := parseName(candidate) // it parsed to get here
			// Limits without a host apply on every host, so a hostless alias counts anywhere.
			if other.host == "" && other.isAlias() || other.host == "" && it.prefix == "" || other.host != "" && isAmong(ctx, other.host, hosts) {
				others = append(others, candidate)
			}
		}
	}
	return others, ctx.Err()
}

// isAmong asks only the name service. A host that it does not know is among none.
func isAmong(ctx context.Context, host string, hosts []string) bool {
	normal, err := normalHost(ctx, host)
	return err == nil && slices.ContainsFunc(hosts, func(other string) bool {
		spelling, _ := normalHost(ctx, other)
		return spelling == normal
	})
}
