package plan

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/machine/twin"
	"tandem/internal/run"
	"tandem/internal/testenv/ioc"
)

func (r *rig) twin(beam string, openers map[string]channel.Opener) {
	r.machine.Twin = &twin.Twin{Name: "the twin", Beam: &channel.Condition{Channel: beam, Above: new(10.0)}, Open: func(context.Context) (*channel.Router, error) {
		return &channel.Router{System: r.machine.Router.System, Timeout: 20 * time.Second, Openers: openers}, nil
	}}
}

func TestARehearsalWarnsOfASettingThatLosesTheBeam(t *testing.T) {
	r := simRig(t)
	r.twin(sim.BeamCurrent, map[string]channel.Opener{"sim": func() (channel.Driver, error) { return sim.Copy("") }})
	wide := `[{type: scan, channel: ` + h1 + `, start: 0, stop: 5, steps: 6, read: ` + bpm + `}]`
	_, p := r.propose(wide).asks()
	r.says(shown(p), "not a measurement", "WARNING: action 1 loses the beam on the twin, at "+h1+" = 5 A")
	r.start(wide).ends(run.Refused, "plan.rehearsal_warns")

	j := r.propose(scan)
	_, p = j.asks()
	r.says(shown(p), "The twin kept its beam.")
	if got := p.Prediction.Readings[1]; got.Channel != bpm || math.Abs(got.Range.Max-got.Range.Min-0.4*sim.Response(h1, bpm)) > 0.01 {
		t.Errorf("it predicts %+v", got)
	}
	r.says(fmt.Sprint(j.decide(gate.Edit{Set: map[string]any{"1.stop": 5.0}})), "nothing was approved: the rehearsal now warns")
	r.wrote()
}

func TestARehearsalNeverReachesALiveServer(t *testing.T) {
	r := iocRig(t, beamline, beamLimits, ioc.PVA())
	virtual := ioc.Start(t, beamline)
	address := func(server *ioc.IOC) string { return "127.0.0.1:" + server.Getenv("EPICS_CA_SERVER_PORT") }
	rehearse := func(addresses string, openers map[string]channel.Opener) *twin.Prediction {
		if openers == nil {
			openers = epicsOpeners(func(name string) string {
				if name == "EPICS_CA_ADDR_LIST" {
					return addresses
				}
				return virtual.Getenv(name)
			})
		}
		r.twin("B:CURRENT", openers)
		p, err := r.machine.Check(r.ctx, *r.parse(`[{type: scan, channel: B:KNOB, values: [1, 2], read: B:SIGNAL}]`))
		r.ok(err)
		return p.Prediction
	}
	untouched := r.others.Read(r.ctx, []string{"B:KNOB"})[0].Time

	if p := rehearse(address(virtual), nil); p.Failure != "" || p.Readings[0].Range.Max != 200 || virtual.Get("B:KNOB") != "0" {
		t.Errorf("the prediction is %+v, and the twin is left at %s", p, virtual.Get("B:KNOB"))
	}
	r.says(rehearse(address(r.ioc), nil).Failure, "answers for both")
	// The same IOC on another port: only its time stamps give it away.
	r.says(rehearse("", map[string]channel.Opener{"ca": epicsOpeners(r.ioc.Getenv)["pva"]}).Failure, "same time stamp")
	for range 10 {
		rehearse(address(r.ioc)+" "+address(virtual), nil)
		rehearse(address(virtual)+" "+address(r.ioc), nil)
	}
	if stamp := r.others.Read(r.ctx, []string{"B:KNOB"})[0].Time; !stamp.Equal(untouched) {
		t.Fatal("the live record was written")
	}
}

// sparse is a twin without readbacks. It counts the reads that ask for any, since on a network each waits out a time-out.
type sparse struct {
	channel.Driver
	misses *int
}

func (s sparse) Read(ctx context.Context, names []string) []channel.Reading {
	readings, missed := s.Driver.Read(ctx, names), 0
	for i, name := range names {
		if strings.HasSuffix(name, ":I") {
			readings[i], missed = channel.Failure(name, channel.Unreachable.New("no such channel")), 1
		}
	}
	*s.misses += missed
	return readings
}

func TestTheReadbacksThatATwinLacksAreMissedOnce(t *testing.T) {
	r, misses := simRig(t), 0
	r.twin(sim.BeamCurrent, map[string]channel.Opener{"sim": func() (channel.Driver, error) {
		ring, err := sim.Copy("")
		return sparse{ring, &misses}, err
	}})
	p, err := r.machine.Check(r.ctx, *r.parse(`[{type: write, value: 0.1, for_each: [SR01A-PC-HSTR-01:SETI, SR02A-PC-HSTR-01:SETI, SR03A-PC-HSTR-01:SETI]}]`))
	if r.ok(err); p.Prediction.Failure != "" || misses != 1 {
		t.Errorf("%d reads missed, and the prediction is %+v", misses, p.Prediction)
	}
}

// lagging is a twin that, like a virtual accelerator between two of its updates, shows the beam of before a recent write.
type lagging struct {
	channel.Driver
	written *time.Time
}

const lag = 100 * time.Millisecond

func (l lagging) Put(ctx context.Context, name string, value channel.Value) (<-chan error, error) {
	*l.written = time.Now()
	return l.Driver.Put(ctx, name, value)
}

func (l lagging) Read(ctx context.Context, names []string) []channel.Reading {
	readings := l.Driver.Read(ctx, names)
	for i, name := range names {
		if name == sim.BeamCurrent && time.Since(*l.written) < lag {
			readings[i].Value = channel.Number(300)
		}
	}
	return readings
}

func TestARehearsalLetsItsTwinSettle(t *testing.T) {
	r := simRig(t)
	r.twin(sim.BeamCurrent, map[string]channel.Opener{"sim": func() (channel.Driver, error) {
		ring, err := sim.Copy("")
		return lagging{ring, new(time.Time)}, err
	}})
	r.machine.Twin.Settle = lag
	r.start(list(write(h1, "5"))).ends(run.Refused, "plan.rehearsal_warns")
}
