package tango

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"tandem/internal/machine/channel"
)

// deviceTimeout is that of TANGO's own clients.
const deviceTimeout = 3 * time.Second

// An Attribute is one channel of a Listing.
type Attribute struct {
	Name        string // with its scheme
	Description string
	Subsystem   string // the device's domain/family
	Units       string
}

// A Listing is what a database's running devices offer.
type Listing struct {
	Attributes []Attribute
	Silent     []string // devices that are exported, but did not answer
}

// List asks every exported device for its attributes, and reads none of them. The source is
// "tango://", then host:port/ unless TANGO_HOST is meant, then perhaps a pattern of
// devices in which * is any text. The servers' own dserver devices are left out.
func List(ctx context.Context, setup channel.Setup, source string) (Listing, error) {
	pattern, ok := strings.CutPrefix(strings.ToLower(source), "tango://")
	host, front := "", "tango://"
	if first, rest, _ := strings.Cut(pattern, "/"); strings.Contains(first, ":") {
		host, pattern, front, ok = first, rest, front+first+"/", ok && isHost(first)
	}
	if !ok || strings.ContainsAny(pattern, "#?[") {
		return Listing{}, channel.BadName.New("%q is not of the form tango://[host:port/][devices]", source).
			WithHint("Write tango:// for every device, or a pattern such as tango://sr/ps-*/*. The only wildcard is *.")
	}
	d := newDriver(setup.Getenv)
	d.charset = setup.Charset
	defer d.Close()
	bounded, cancel := context.WithTimeout(ctx, 5*deviceTimeout)
	_, devices, err := d.lookUp(bounded, host, "DbGetDeviceExportedList", cmp.Or(strings.TrimPrefix(pattern, "/"), "*"))
	cancel()
	if err != nil {
		return Listing{}, readFault(source, err)
	}
	devices = slices.DeleteFunc(devices, func(device string) bool { return strings.HasPrefix(strings.ToLower(device), "dserver/") })

	members, errs := make([][]*member, len(devices)), make([]error, len(devices))
	var asking errgroup.Group
	asking.SetLimit(32)
	for i, called := range devices {
		asking.Go(func() error {
			bounded, cancel := context.WithTimeout(ctx, 2*deviceTimeout) // the database's and the device's
			defer cancel()
			errs[i] = d.withDevice(bounded, place{host: host, device: strings.ToLower(called)}, func(v *device) (err error) {
				members[i], err = v.attributes(bounded, "All attributes_3")
				return err
			})
			return ctx.Err()
		})
	}
	if err := asking.Wait(); err != nil {
		return Listing{}, readFault(source, err)
	}
	var listing Listing
	for i, device := range devices {
		if errs[i] != nil {
			listing.Silent = append(listing.Silent, device)
			continue
		}
		for _, m := range members[i] {
			listing.Attributes = append(listing.Attributes, Attribute{
				Name: front + device + "/" + m.name, Description: m.description,
				Subsystem: device[:max(0, strings.LastIndexByte(device, '/'))], Units: m.info.Units,
			})
		}
	}
	if len(devices) > 0 && len(listing.Silent) == len(devices) {
		return Listing{}, readFault(front+devices[0], errs[0])
	}
	return listing, nil
}
