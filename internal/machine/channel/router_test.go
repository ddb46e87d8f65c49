package channel_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/sim"
)

const corrector = "SR01A-PC-HSTR-01:SETI"

// twoRings routes sim:// and ca:// to separate simulators.
func twoRings(t *testing.T) *channel.Router {
	open := func() (channel.Driver, error) { return sim.Open(channel.Setup{}) }
	r := &channel.Router{System: "sim", Timeout: time.Minute, Openers: map[string]channel.Opener{"sim": open, "ca": open}}
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func TestARouterAnswersEveryNameInOrderFromItsOwnDriver(t *testing.T) {
	r := twoRings(t)
	if _, err := r.Put(t.Context(), "CA://"+corrector, channel.Number(1)); err != nil {
		t.Fatal(err)
	}
	names := []string{corrector, "tango://a/b/c/d", "ca://" + corrector, "pvx://A", "sim://" + corrector, " A", "NO:SUCH"}
	var got []string
	for i, reading := range r.Read(t.Context(), names) {
		if got = append(got, reading.Value.String()); reading.Err != nil {
			got[i] = reading.Err.Code
		}
		if reading.Channel != names[i] {
			t.Errorf("%s is answered as %s", names[i], reading.Channel)
		}
	}
	if fmt.Sprint(got) != "[0 channel.bad_name 1 channel.bad_name 0 channel.bad_name channel.unreachable]" {
		t.Errorf("got %v", got)
	}
}

func TestAReadOnlyRouterNeverWrites(t *testing.T) {
	r := twoRings(t)
	r.ReadOnly = true
	_, err := r.Put(t.Context(), corrector, channel.Number(1))
	if now := r.Read(t.Context(), []string{corrector})[0].Value; !errors.Is(err, channel.ReadOnly) || !now.Equal(channel.Number(0)) {
		t.Errorf("the put gave %v, and left %v", err, now)
	}
}

func TestAWatchReportsEachSpellingAndEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failed := map[string]bool{}
	for reading := range twoRings(t).Watch(ctx, []string{corrector, "sim://" + corrector, "x://A"}) {
		if failed[reading.Channel] = reading.Err != nil; len(failed) == 3 {
			cancel()
		}
	}
	if failed[corrector] || failed["sim://"+corrector] || !failed["x://A"] {
		t.Errorf("got %v", failed)
	}
}
