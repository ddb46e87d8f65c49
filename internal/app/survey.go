package app

import (
	"context"
	"errors"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/machine/catalog"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/limits/convert"
)

// Survey says which channels are settings, with their readbacks and drive limits. It leaves out a pattern that matches nothing.
func (a *App) Survey(ctx context.Context, names []string) ([]convert.Device, error) {
	channels, err := a.Catalog(ctx)
	if err != nil && !errors.Is(err, catalog.NotConfigured) {
		return nil, err
	}
	devices, err := a.devicesNamed(ctx, names)
	if err != nil {
		return nil, err
	}
	var asked []string
	for _, device := range devices {
		asked = append(asked, device.Channel)
	}
	infos := a.Machine.Router.Resolve(ctx, asked)
	for i, role := range a.servedRoles(ctx, asked, infos) {
		device := &devices[i]
		device.Info, device.Role = infos[i], role
		if channels != nil {
			addListed(device, channels)
		}
	}
	return devices, ctx.Err()
}

func (a *App) devicesNamed(ctx context.Context, names []string) ([]convert.Device, error) {
	devices := []convert.Device{}
	for _, name := range names {
		matches, err := a.Machine.Expand(ctx, []string{name})
		if err != nil && !errors.Is(err, catalog.NoMatch) && !errors.Is(err, catalog.NotConfigured) {
			return nil, err
		}
		for _, match := range matches {
			device := convert.Device{Channel: match}
			if match != name {
				device.Pattern = name
			}
			devices = append(devices, device)
		}
		if len(devices) > mostRead {
			return nil, fault.Usage.New("name at most %d channels", mostRead)
		}
	}
	return devices, nil
}

// servedRoles gives each channel's role as its server has it. An EPICS server takes a write to any record, so there the record's type decides.
func (a *App) servedRoles(ctx context.Context, names []string, infos []channel.Info) []string {
	roles := make([]string, len(names))
	var typeFields []string
	var places []int
	for i, name := range names {
		address, err := channel.Parse(name, a.Config.Control.System)
		switch system, info := address.System(), infos[i]; {
		case err != nil || info.Err != nil || system == "doocs": // DOOCS does not say what can be written
		case system == "epics":
			if record := strings.TrimSuffix(address.Name, ".VAL"); !strings.Contains(record, ".") {
				typeFields, places = append(typeFields, address.Scheme+"://"+record+".RTYP"), append(places, i)
			}
		case info.Obstacle != "":
			roles[i] = convert.Reading
		default:
			roles[i] = convert.Setting
		}
	}
	for i, reading := range a.Machine.Router.Read(ctx, typeFields) {
		roles[places[i]] = convert.RoleOfRecord(reading.Value.Text)
	}
	return roles
}

// addListed adds what the catalog knows. Where the catalog or the server calls a channel a reading, it is one.
func addListed(device *convert.Device, channels *catalog.Catalog) {
	entry, scheme := entryOf(channels, device.Channel)
	if device.Role != convert.Reading && entry.Role != "" {
		device.Role = entry.Role
	}
	if entry.Readback == "" {
		entry.Readback = describedReadback(entry, channels)
	}
	if entry.Readback != "" && entry.Readback != entry.Channel {
		device.Readback = scheme + entry.Readback
	}
}

// describedReadback finds the channel that has a readback's usual name, and the same description with "readback" for "setpoint".
func describedReadback(setpoint catalog.Entry, channels *catalog.Catalog) string {
	description := strings.ToLower(setpoint.Description)
	if !strings.Contains(description, "setpoint") {
		return ""
	}
	for _, name := range convert.ReadbackNames(setpoint.Channel) {
		other, listed := channels.Lookup(name)
		if listed && strings.ToLower(other.Description) == strings.Replace(description, "setpoint", "readback", 1) {
			return other.Channel
		}
	}
	return ""
}
