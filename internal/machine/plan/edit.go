package plan

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/action"
)

// edited applies an approver's choice of actions and new values.
func (d Draft) edited(edit gate.Edit) (Draft, error) {
	usage := func(format string, args ...any) (Draft, error) {
		return d, fault.Usage.New(format, args...).WithHint("Choose actions as in --only 1,3, and change values as in --set 4.steps=11.")
	}
	total := len(d.Plan.Actions)
	switch {
	case d.Resumes != "":
		return usage("a plan that resumes can only be approved or rejected whole")
	case d.Undoes != "" && len(edit.Set) > 0:
		return usage("an undo writes the old values, which cannot be edited")
	case edit.Only != nil && len(edit.Only) == 0:
		return usage("no action is chosen; reject the plan instead")
	}
	if edit.Only != nil {
		chosen := map[int]bool{}
		for _, number := range edit.Only {
			chosen[number] = true
			if number < 1 || number > total {
				return usage("there is no action %d: the plan has %d", number, total)
			}
		}
		d.Skip = nil
		for number := 1; number <= total; number++ {
			if !chosen[number] {
				d.Skip = append(d.Skip, number)
			}
		}
	}

	changes := map[int]map[string]any{}
	for _, path := range slices.Sorted(maps.Keys(edit.Set)) {
		place, key, _ := strings.Cut(strings.ToLower(path), ".")
		number, _ := strconv.Atoi(place)
		if number < 1 || number > total {
			return usage("%q names no action: the plan has %d", path, total)
		}
		editable := action.Editable(d.Plan.Actions[number-1])
		members := action.Members(d.Plan.Actions[number-1])
		switch {
		case len(members) > 0 && !slices.Contains(members, key):
			return usage("%q cannot be edited; the values of this group are writes.1 to writes.%d", key, len(members))
		case len(editable) == 0:
			return usage("nothing in action %d can be edited", number)
		case len(members) == 0 && !slices.Contains(editable, key):
			return usage("%q cannot be edited%s; these can: %s", key, fault.DidYouMean(key, editable), strings.Join(editable, ", "))
		case slices.Contains(d.Skip, number):
			return usage("action %d is edited but not chosen", number)
		case changes[number] == nil:
			changes[number] = map[string]any{}
		}
		changes[number][key] = edit.Set[path]
	}
	d.Plan.Actions = slices.Clone(d.Plan.Actions)
	for number, values := range changes {
		var err error
		if d.Plan.Actions[number-1], err = action.Edit(d.Plan.Actions[number-1], values); err != nil {
			return d, action.Malformed.New("action %d: %w", number, err)
		}
	}
	return d, nil
}
