package drivertest

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"tandem/internal/machine/channel"
)

func readsInOrder(t *trial) {
	kinds := map[string]channel.Kind{
		t.Number: channel.KindNumber, t.Integer: channel.KindNumber, t.ReadOnly: channel.KindNumber,
		t.Text: channel.KindText, t.Enum: channel.KindEnum, t.Array: channel.KindNumbers,
	}
	names := []string{t.Text, t.Number, t.Enum, t.Integer, t.Number, t.Array, t.ReadOnly}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	readings, infos := t.readAll(t.within(patience), names...), t.resolveAll(t.within(patience), names...)
	for i, name := range names {
		reading, info := readings[i], infos[i]
		if reading.Err != nil || info.Err != nil {
			t.Fatalf("%s: Read: %v; Resolve: %v", name, reading.Err, info.Err)
		}
		if reading.Value.Kind != kinds[name] || info.Kind != kinds[name] {
			t.Errorf("%s reads as %q and resolves as %q, want %q", name, reading.Value.Kind, info.Kind, kinds[name])
		}
		if !slices.Contains([]channel.Severity{channel.NoAlarm, channel.Minor, channel.Major, channel.Invalid}, reading.Severity) {
			t.Errorf("%s has the severity %q", name, reading.Severity)
		}
		if name == t.Number && (reading.Units != t.Units || info.Units != t.Units) {
			t.Errorf("%s reads in %q and resolves in %q, want %q", name, reading.Units, info.Units, t.Units)
		}
		if _, err := netip.ParseAddrPort(info.Server); err != nil && info.Server != "" {
			t.Errorf("%s is served by %q, which is not ip:port", name, info.Server)
		}
	}
	t.readAll(t.within(patience))
	t.resolveAll(t.within(patience))
}

// Some drivers learn that a name is missing only by waiting out the deadline. That must be
// short, so it is doubled until a busy machine has had time for the name that exists.
func missingName(t *trial) {
	for limit := brief; ; limit *= 2 {
		readings := t.readAll(t.within(limit), t.Missing, t.Number)
		infos := t.resolveAll(t.within(limit), t.Missing, t.Number)
		if readings[0].Err == nil || infos[0].Err == nil {
			t.Fatalf("a missing name has no error: %+v, %+v", readings[0], infos[0])
		}
		if readings[1].Err != nil || infos[1].Err != nil {
			if limit > patience/2 {
				t.Fatalf("beside a missing name: Read: %v; Resolve: %v", readings[1].Err, infos[1].Err)
			}
			continue
		}
		for _, err := range []error{readings[0].Err, infos[0].Err} {
			if !errors.Is(err, channel.Unreachable) && !errors.Is(err, channel.BadName) {
				t.Errorf("a missing name is neither Unreachable nor BadName: %#v", err)
			}
		}
		return
	}
}

func endedContext(t *trial) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if t.readAll(ctx, t.Missing, t.Number)[0].Err == nil || t.resolveAll(ctx, t.Missing, t.Number)[0].Err == nil {
		t.Error("a missing name has no error")
	}
	t.read(t.Number)
}

func freshReads(t *trial) {
	t.driver.Watch(t.within(patience), []string{t.Number})
	for _, x := range []float64{0.25, 0.5, 0.125} {
		t.Change(t.T, x)
		t.expect(t.Number, channel.Number(x))
	}
}

func spellings(t *trial) {
	want := t.resolve(t.Number).Canonical
	if want == "" {
		t.Fatal("Canonical is empty")
	}
	for i, name := range slices.Concat(t.Spellings, t.Aliases) {
		if got := t.resolve(name).Canonical; got != want {
			t.Errorf("%s is canonically %q, want %q", name, got, want)
		}
		x := channel.Number(float64(i%60+1) / 64)
		t.write(name, x)
		t.expect(t.Number, x)
	}
	for _, other := range []string{t.Integer, t.Text, t.Enum, t.Array, t.ReadOnly} {
		if other != "" && t.resolve(other).Canonical == want {
			t.Errorf("%s has the canonical name of %s", other, t.Number)
		}
	}
}

func aliases(t *trial) {
	aliaser, ok := t.driver.(channel.Aliaser)
	if !ok {
		t.Fatal("the driver is not an Aliaser")
	}
	canonical := t.resolve(t.Number).Canonical
	candidates := append([]string{t.Missing}, t.Aliases...)
	if t.Integer != "" {
		candidates = append(candidates, t.Integer)
	}
	ctx := t.within(patience)
	found, err := aliaser.Aliases(ctx, []string{t.Number}, candidates)
	if err != nil || ctx.Err() != nil {
		t.Fatalf("Aliases: %v (deadline: %v)", err, ctx.Err())
	}
	if got := slices.Sorted(slices.Values(found[canonical])); !slices.Equal(got, slices.Sorted(slices.Values(t.Aliases))) || len(found) != 1 {
		t.Errorf("Aliases = %v, want %s: %v", found, canonical, t.Aliases)
	}
}
