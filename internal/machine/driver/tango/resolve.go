package tango

import (
	"context"

	"tandem/internal/machine/channel"
)

func (d *driver) Resolve(ctx context.Context, names []string) []channel.Info {
	infos := make([]channel.Info, len(names))
	for i, it := range d.resolve(ctx, names, 0) {
		if infos[i] = it.info; it.err != nil {
			infos[i] = channel.Info{Err: readFault(names[i], it.err)}
		}
	}
	return infos
}

// resolve counts in forwards the forwarded attributes that led to these names.
func (d *driver) resolve(ctx context.Context, names []string, forwards int) []*item {
	return d.gather(ctx, names, 0, func(v *device, items []*item) error {
		prefix, err := d.prefix(ctx, items[0].name.place, v)
		if err != nil {
			return err
		}
		for _, it := range items {
			if it.err != nil {
				continue
			}
			it.prefix, it.info = prefix, it.member.info
			it.info.Canonical, it.info.Server = prefix+it.name.path(), v.conn.Peer()
			it.info.State = "tango://" + name{it.name.place, "state"}.String()
			it.info.ReadsBack = it.member.access == readWrite
			if it.info.Command {
				it.info.Caveat = "a command runs the device's own code, whose effects Tandem cannot check"
			}
			if it.member.root != "" {
				it.err = d.followRoot(ctx, it, forwards)
			}
		}
		return nil
	})
}

// followRoot gives a forwarded attribute the canonical name of the one that a write would reach.
func (d *driver) followRoot(ctx context.Context, it *item, forwards int) error {
	const mostForwards = 4
	root, err := rootOf(it.name, it.member.root)
	if err != nil || forwards == mostForwards {
		return channel.ReadFailed.New("it forwards to %q, which cannot be followed", it.member.root)
	}
	text := root.String()
	if it.root = d.resolve(ctx, []string{text}, forwards+1)[0]; it.root.err != nil {
		return readFault("it forwards to "+text+", which", it.root.err)
	}
	it.info.State = it.root.info.State
	it.info.Canonical, it.info.Caveat = it.root.info.Canonical, "the device passes the write on to "+it.root.info.Canonical
	return nil
}
