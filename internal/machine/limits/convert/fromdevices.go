package convert

import (
	"math"
	"strings"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
)

// Draft writes limits from what devices say of themselves. Only a setting with drive limits comes out writable.
// Each table's pattern matches its devices and no other name.
func Draft(devices []Device, system string) (Result, error) {
	o := newOutput(system, "Drafted by `tandem limits draft` from what the devices say.")
	var drafts []*draft
	var readings []string
	seen, confirms := map[string]bool{}, map[string]bool{}
	for _, device := range devices {
		confirms[device.Readback] = true
	}
	for _, device := range devices {
		switch {
		case seen[device.Channel]:
		case device.Role == Reading || confirms[device.Channel] || namedAsReading().MatchString(device.Channel):
			readings = append(readings, device.Channel)
		default:
			drafts = append(drafts, draftOf(device))
		}
		seen[device.Channel] = true
	}
	if len(drafts) == 0 {
		return Result{}, NoSettings.New("these are readings, which need no limits: %s", block.Some(readings, ", "))
	}
	if len(readings) > 0 {
		o.note("left out, because it is a reading", readings...)
	}
	o.note("drive limits are what a device accepts, which can be more than the beam allows")
	o.note("no device says how far or how fast it may move at once: add max_step and max_rate")
	o.drafts = compact(drafts)
	return o.result("the draft")
}

func draftOf(device Device) *draft {
	d, info := &draft{name: device.Channel}, device.Info
	switch drive := info.Drive; {
	case info.Err != nil:
		d.close("it did not answer")
	case info.Obstacle != "":
		d.close("%s", info.Obstacle)
	case info.Command:
		d.close("it is a command")
	case device.Role != Setting:
		d.close("nothing says whether it is a setting")
	case len(info.Labels) > 0:
		d.close("a person must choose what is allowed among its states: %s", strings.Join(info.Labels, ", "))
	case drive == nil || drive.Min == -math.MaxFloat64 || drive.Max == math.MaxFloat64 || !channel.Finite(drive.Max-drive.Min):
		d.close("it gives no drive limits at both ends")
	case strings.Contains(info.DriveCause, "switch"):
		d.close("its travel is not known while %s", info.DriveCause)
	}
	if d.closed != "" {
		return d
	}
	d.setNumber("min", info.Drive.Min)
	d.setNumber("max", info.Drive.Max)
	if info.Units != "" {
		d.set("units", quote(info.Units))
	}
	if d.readback = device.Readback; d.readback == "" && !info.ReadsBack && info.Motor == nil {
		d.keys = append(d.keys, "# readback: not known")
	}
	return d
}
