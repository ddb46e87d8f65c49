package limits

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
)

// Faults of Rule.Check.
var (
	NotWritable = fault.Define("limits.not_writable", fault.Refused, "Ask whoever keeps safety_limits.toml why the channel is closed to writes.")
	Exceeded    = fault.Define("limits.exceeded", fault.Refused, "Choose a value within the limits. `tandem limits show CHANNEL` explains them.")
	Incomplete  = fault.Define("limits.incomplete", fault.Refused, "Complete the channel's table in safety_limits.toml. `tandem limits show CHANNEL` lists those that match.")
)

// Check refuses a value that the rule does not permit. Give it the value that
// Info.Fit returned, so that an enum has both its label and its index.
// Steps, rates and conditions are for the caller to keep. Messages call the channel name.
func (r Rule) Check(name string, v channel.Value) error {
	if !r.Writable {
		return NotWritable.New("%s is not writable (%s)", name, r.where("writable"))
	}
	ranged := r.Min != nil && r.Max != nil
	switch v.Kind {
	case "":
		if !r.Command {
			return Incomplete.New("%s is a command with no value, which needs a table with writable = true and no min, max or allowed (%s)", name, r.where(tableLine))
		}
		return nil
	case channel.KindTable:
		return Exceeded.New("%s cannot be written: no limit covers a table of values", name)
	case channel.KindText, channel.KindTexts:
		if r.Allowed == nil && ranged {
			return Exceeded.New("%s = %s is text, but its limits are for a number (%s)", name, quoted(v), r.where("min"))
		}
		if r.Allowed == nil {
			return Incomplete.New("%s = %s is text, which needs an allowed list (%s)", name, quoted(v), r.where(tableLine))
		}
	default:
		if r.Allowed == nil && !ranged {
			return Incomplete.New("%s needs both min and max, or allowed (%s)", name, r.where(tableLine))
		}
	}

	items := []channel.Value{v}
	if v.Kind == channel.KindNumbers || v.Kind == channel.KindTexts {
		items = nil
		for _, x := range v.Numbers {
			items = append(items, channel.Number(x))
		}
		for _, s := range v.Texts {
			items = append(items, channel.Text(s))
		}
		if len(items) == 0 && r.Allowed != nil && len(r.Allowed) == 0 {
			return Exceeded.New("%s = [] is not among its allowed values: none (%s)", name, r.where("allowed"))
		}
	}
	for i, item := range items {
		if why := r.breach(item); why != "" {
			if item.Kind != v.Kind {
				name += " item " + strconv.Itoa(i+1)
			}
			return Exceeded.New("%s = %s %s", name, r.show(item), why)
		}
	}
	return nil
}

// breach says which limit a scalar breaks, or "".
func (r Rule) breach(v channel.Value) string {
	numeric := v.Kind != channel.KindText
	permits := func(allowed channel.Value) bool {
		if allowed.Kind == channel.KindNumber {
			return numeric && allowed.Number == v.Number
		}
		return allowed.Text == v.Text && (!numeric || v.Text != "")
	}
	switch {
	case numeric && !channel.Finite(v.Number):
		return "is not a finite number"
	case numeric && r.Min != nil && v.Number < *r.Min:
		return fmt.Sprintf("is below its limit of %s (%s)", r.quantity(*r.Min), r.where("min"))
	case numeric && r.Max != nil && v.Number > *r.Max:
		return fmt.Sprintf("is above its limit of %s (%s)", r.quantity(*r.Max), r.where("max"))
	case r.Allowed != nil && v.Kind == channel.KindText && strings.Contains(v.Text, "\ufffd"):
		return "has a character that was not saved as UTF-8"
	case r.Allowed != nil && !slices.ContainsFunc(r.Allowed, permits):
		return fmt.Sprintf("is not among its allowed values: %s (%s)", listed(r.Allowed), r.where("allowed"))
	}
	return ""
}

func (r Rule) show(v channel.Value) string {
	switch {
	case v.Kind == channel.KindNumber:
		return r.quantity(v.Number)
	case v.Kind == channel.KindEnum && v.Text != "":
		return fmt.Sprintf("%q (state %s)", v.Text, channel.FormatNumber(v.Number))
	}
	return quoted(v)
}

func (r Rule) where(key string) string {
	if line := r.Lines[key]; line > 0 {
		return FileName + " line " + strconv.Itoa(line)
	}
	return FileName
}

func quoted(v channel.Value) string {
	if v.Kind == channel.KindText {
		return strconv.Quote(v.Text)
	}
	return v.String()
}

func listed(values []channel.Value) string {
	const most = 12
	if len(values) == 0 {
		return "none"
	}
	var parts []string
	for _, v := range values[:min(most, len(values))] {
		parts = append(parts, quoted(v))
	}
	if len(values) > most {
		parts = append(parts, fmt.Sprintf("… %d in all", len(values)))
	}
	return strings.Join(parts, ", ")
}
