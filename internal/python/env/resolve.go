package env

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/sandbox"
)

// Unresolved is the fault of requirements that no set of packages meets.
var Unresolved = fault.Define("env.unresolved", fault.Failed, "Check the name and the versions, and that env.index or env.wheels has a wheel for this Python.")

// A Resolution is a state that meets a request.
type Resolution struct {
	State State
	// Conflict says why what is installed could not stay as it is. It is "" if it could.
	Conflict string
	// Edit is the change to a Poetry project's own files that goes with it, or nil.
	Edit *Edit
}

// Resolve adds and removes requirements. It moves no installed package if it can help it, and then
// none that was asked for by version. The project's own pins never move.
//
// It looks at wheels alone unless build is set, since a source package tells what it needs only by running its own code on the host.
func (b Builder) Resolve(ctx context.Context, from State, add, remove []string, build bool) (r Resolution, err error) {
	if r.State, err = b.Manage(from.Lock); err != nil || len(add)+len(remove) == 0 {
		return r, err
	}
	earlier, loose, changed, err := without(from.Wanted, slices.Concat(add, remove))
	if err != nil {
		return r, err
	}
	for _, requirement := range remove {
		if name, _ := NameOf(requirement); !slices.Contains(changed, name) {
			return r, BadRequirement.New("%s was never asked for%s", name, fault.DidYouMean(name, loose)).WithHint("`tandem env check` lists what was.")
		}
	}
	for _, requirement := range add { // a bare name keeps the versions that were asked for
		if at := slices.IndexFunc(from.Wanted, func(wanted string) bool { name, _ := NameOf(wanted); return name == Normal(requirement) }); at >= 0 {
			requirement = from.Wanted[at]
		}
		earlier, loose = append(earlier, requirement), append(loose, requirement)
	}
	for i, wanted := range [][]string{earlier, earlier, loose} {
		fixed := onlyOnce(r.State.ProjectPins)
		for _, pin := range from.Pins {
			if i == 0 && !slices.ContainsFunc(add, func(requirement string) bool { name, _ := NameOf(requirement); return name == pin.Name }) {
				fixed = append(fixed, pin)
			}
		}
		r.State.Lock, err = b.compile(ctx, from.Lock, wanted, fixed, build)
		_, why, unsolvable := strings.Cut(fmt.Sprint(err), "No solution found")
		if !unsolvable {
			if errors.Is(err, sandbox.ProgramFailed) {
				err = Unresolved.New("%s", err)
			}
			return r, err
		}
		_, why, _ = strings.Cut(strings.Join(strings.Fields(why), " "), "Because")
		r.Conflict = "Because" + why
	}
	return r, Unresolved.New("%s cannot be installed. %s", strings.Join(add, ", "), r.Conflict)
}

// without splits what was wanted into what a change leaves, the same with no versions, and the names that it touches.
func without(wanted, change []string) (left, loose, touched []string, err error) {
	names := make([]string, len(change))
	for i, requirement := range change {
		if names[i], err = NameOf(requirement); err != nil {
			return nil, nil, nil, err
		}
	}
	for _, requirement := range wanted {
		if name, _ := NameOf(requirement); slices.Contains(names, name) {
			touched = append(touched, name)
		} else {
			left, loose = append(left, requirement), append(loose, name+forms().requirement.FindStringSubmatch(requirement)[2])
		}
	}
	return left, loose, touched, nil
}

// onlyOnce leaves out a package that is locked at several versions, each for another platform.
func onlyOnce(pins []Pin) []Pin {
	count := map[string]int{}
	for _, pin := range pins {
		count[pin.Name]++
	}
	return slices.DeleteFunc(slices.Clone(pins), func(pin Pin) bool { return count[pin.Name] > 1 })
}

// compile has uv pin what is wanted, preferring the earlier lock's versions.
func (b Builder) compile(ctx context.Context, earlier Lock, wanted []string, fixed []Pin, build bool) (Lock, error) {
	scratch, err := os.MkdirTemp("", "tandem-lock")
	if err != nil {
		return Lock{}, NotBuilt.New("%w", err)
	}
	defer os.RemoveAll(scratch)
	wanted = slices.Compact(slices.Sorted(slices.Values(wanted)))
	// Pins are constraints only, and the earlier lock gives no hashes: those of a folder of wheels may differ.
	lines := func(pins []Pin) (text string) {
		for _, pin := range pins {
			text += pin.String() + "\n"
		}
		return text
	}
	in := func(name string) string { return filepath.Join(scratch, name+".txt") }
	for name, text := range map[string]string{"wanted": strings.Join(wanted, "\n"), "fixed": lines(fixed), "pins": lines(earlier.Pins)} {
		err = errors.Join(err, os.WriteFile(in(name), []byte(text), 0o600))
	}
	if err == nil {
		_, err = b.uv(ctx, append([]string{"pip", "compile", in("wanted"), "--constraints", in("fixed"), "--output-file", in("pins"), "--python", b.Python,
			"--generate-hashes", "--no-header", "--no-annotate"}, b.sources(build)...)...)
	}
	text, unread := os.ReadFile(in("pins"))
	if err = errors.Join(err, unread); err != nil {
		return Lock{}, err
	}
	lock, err := ParseLock(string(text))
	lock.Wanted = wanted
	return lock, err
}
