package convert

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"tandem/internal/machine/channel"
	"tandem/internal/userfile"
)

type object = map[string]any

// readOsprey follows Osprey's LimitsValidator: names are exact, keys that start with _ are
// comments, and a channel's own keys replace those of "defaults" whole.
func (o *output) readOsprey(text, name string) error {
	if err := userfile.JSON(text, new(json.RawMessage)); err != nil {
		return Bad.New("%s %w", name, err)
	}
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return Bad.New("%s is not a JSON object with a member for each channel", name)
	}
	names, entries, err := members(text)
	if err != nil {
		return Bad.New("%s: %w", name, err)
	}
	var defaults object
	for i, channel := range names {
		if channel == "defaults" {
			given, ok := entries[i].(object)
			if !ok || defaults != nil {
				return Bad.New(`%s: "defaults" must be one object`, name)
			}
			defaults = given
		}
	}
	o.permissions = true
	for i, key := range names {
		if key == "defaults" || strings.HasPrefix(key, "_") {
			continue
		}
		d := &draft{name: channel.Literal(key)}
		if d.name != key {
			o.note("Osprey has no patterns, so the wildcards in the name match only themselves", d.name)
		}
		if own, ok := entries[i].(object); ok {
			d.permitted = own["writable"] == true
			merged := object{}
			maps.Copy(merged, defaults)
			maps.Copy(merged, own)
			o.ospreyEntry(d, merged)
		} else {
			d.close("its entry is not an object")
		}
		o.add(d)
	}
	return nil
}

// members lists an object's members in order, with any that repeat.
func members(text string) (names []string, values []any, err error) {
	d := json.NewDecoder(strings.NewReader(text))
	for _, err = d.Token(); err == nil && d.More(); {
		var key json.Token
		var value any
		if key, err = d.Token(); err == nil {
			err = d.Decode(&value)
		}
		name, _ := key.(string)
		names, values = append(names, name), append(values, value)
	}
	return names, values, err
}

func (o *output) ospreyEntry(d *draft, entry object) {
	if entry["writable"] == false {
		d.set("writable", "false")
		return
	}
	for _, pair := range [][2]string{{"min_value", "min"}, {"max_value", "max"}, {"max_step", "max_step"}} {
		if x, ok := entry[pair[0]].(float64); ok {
			d.setNumber(pair[1], x)
		} else if entry[pair[0]] != nil {
			d.close("%s is not a number", pair[0])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(entry)) {
		switch value := entry[key]; key {
		case "min_value", "max_value":
		case "max_step":
			if value != nil {
				o.note("Osprey refuses a move larger than max_step, but Tandem makes it in steps of that size; add max_rate to pace them", d.name)
			}
		case "writable":
			if value != true {
				d.close("writable is neither true nor false")
			}
		case "confirm":
			if value != true {
				o.note(alwaysConfirmed, d.name)
			}
		case "verification":
			o.ospreyVerification(d, entry)
		default:
			if !strings.HasPrefix(key, "_") {
				d.close("its key %q is not known, and may be a limit", key)
			}
		}
	}
}

const alwaysConfirmed = "Tandem reads every write back, which cannot be turned off"

func (o *output) ospreyVerification(d *draft, entry object) {
	verification, ok := entry["verification"].(object)
	if !ok && entry["verification"] != nil {
		d.close("verification is not an object")
	}
	for _, key := range slices.Sorted(maps.Keys(verification)) {
		_, isNumber := verification[key].(float64)
		isTolerance := isNumber && (key == "tolerance_absolute" || key == "tolerance_percent")
		if !isTolerance && key != "level" && !strings.HasPrefix(key, "_") {
			d.close("verification's %q is not known, or is not a number", key)
		}
	}
	if verification["level"] != "readback" {
		if verification["level"] == "none" {
			o.note(alwaysConfirmed, d.name)
		}
		return
	}
	if absolute, ok := verification["tolerance_absolute"].(float64); ok {
		d.setNumber("tolerance", absolute)
		return
	}
	percent, ok := verification["tolerance_percent"].(float64)
	if !ok {
		percent = 0.1
	}
	low, _ := entry["min_value"].(float64)
	high, _ := entry["max_value"].(float64)
	if low*high > 0 {
		d.set("tolerance", strconv.FormatFloat(min(math.Abs(low), math.Abs(high))*percent/100, 'g', 12, 64))
		o.note("a tolerance in percent of the value became the fixed one that it gives at the end of the range nearer 0", d.name)
	} else {
		o.note("a tolerance in percent of the value would be 0 at 0, so Tandem's default holds: 0.1% of the range, which is looser near 0", d.name)
	}
}
