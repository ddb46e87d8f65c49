package envelope

import (
	"maps"
	"math"
	"math/rand/v2"
	"testing"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/limits"
)

func TestEveryRampStaysWithinItsStepRangeAndRateAndEndsOnItsValue(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		scale := math.Pow(10, float64(r.IntN(12)-6))
		info := channel.Info{Kind: channel.KindNumber, Single: r.IntN(4) == 0}
		round := func(x float64) float64 { return channel.Significant(x, 1+r.IntN(6)) }
		if r.IntN(4) == 0 {
			scale, round, info = 200, math.Round, channel.Info{Kind: channel.KindNumber, Integer: &channel.Range{Min: -1e9, Max: 1e9}}
		}
		low := round(scale * r.NormFloat64())
		high := channel.Significant(low+scale, 6)
		inside := func() float64 { return min(max(round(low+scale*r.Float64()), low), high) }
		rule := limits.Rule{Writable: true, Min: &low, Max: &high, MaxStep: scale * (0.01 + r.Float64()/2), MaxRate: r.Float64() + 0.1,
			Approach: []string{"", "below", "above"}[r.IntN(3)], Overshoot: scale / 20}
		target := &Target{Channel: "X", Rule: rule, Info: info}
		from, to := inside(), inside()
		if info.Single {
			low, high, from, to = channel.Shorten32(float32(low)), channel.Shorten32(float32(high)), channel.Shorten32(float32(from)), channel.Shorten32(float32(to))
		}
		route, err := Route([]Leg{{Target: target, Move: Move{To: channel.Number(to)}, From: channel.Number(from)}})
		if err != nil {
			t.Fatalf("%v to %v under %s: %v", from, to, rule.Summary(), err)
		}
		var path []channel.Value
		for _, round := range route {
			path = append(path, round[0].Value)
		}
		at, before, slack := from, from, rule.MaxStep*1e-9
		if info.Single {
			slack = 3e-7 * max(math.Abs(low), math.Abs(high))
		}
		for _, put := range path {
			step, takes := math.Abs(put.Number-at), float64(target.Pace(channel.Number(at), put))
			if step > rule.MaxStep+slack || put.Number < low || put.Number > high || step > takes*rule.MaxRate*(1+1e-9) || info.Integer != nil && put.Number != math.Trunc(put.Number) {
				t.Fatalf("%v to %v under %s goes by %v", from, to, rule.Summary(), path)
			}
			before, at = at, put.Number
		}
		if at != to || rule.Approach == "below" && before > to && to > low || rule.Approach == "above" && before < to && to < high {
			t.Fatalf("%v to %v under %s ends badly: %v", from, to, rule.Summary(), path)
		}
	}
	if crawl := (&Target{Rule: limits.Rule{MaxRate: 1e-300}}).Pace(channel.Number(0), channel.Number(1)); crawl.Duration() <= 0 {
		t.Errorf("the slowest rate waits %s", crawl.Duration())
	}
}

func TestAfterEachRoundEveryChannelOfAGroupHasGoneTheSameShare(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 2000 {
		legs := make([]Leg, 2+r.IntN(5))
		at := make([]float64, len(legs))
		for i := range legs {
			rule := limits.Rule{Writable: true, Restore: true, Min: new(-10.0), Max: new(10.0), MaxStep: []float64{0, 0.1, 0.25, 3}[r.IntN(4)]}
			at[i] = 20*r.Float64() - 10
			legs[i] = Leg{Target: &Target{Rule: rule, Info: channel.Info{Kind: channel.KindNumber}},
				Move: Move{To: channel.Number(20*r.Float64() - 10), Back: r.IntN(2) == 0}, From: channel.Number(at[i])}
		}
		route, err := Route(legs)
		if err != nil {
			t.Fatal(err)
		}
		for n, round := range route {
			for _, put := range round {
				if largest := legs[put.Leg].Rule.MaxStep; largest > 0 && math.Abs(put.Value.Number-at[put.Leg]) > largest+1e-9 {
					t.Fatalf("a step from %v to %v is more than %v", at[put.Leg], put.Value, largest)
				}
				at[put.Leg] = put.Value.Number
			}
			for i, leg := range legs {
				want := leg.From.Number + (leg.Move.To.Number-leg.From.Number)*float64(n+1)/float64(len(route))
				if math.Abs(at[i]-want) > 1e-12 {
					t.Fatalf("after round %d of %d, channel %d is at %v, not %v", n+1, len(route), i, at[i], want)
				}
			}
		}
	}
}

func TestAChannelThatTakesNoValuesInBetweenIsWrittenOnceAndLast(t *testing.T) {
	number := channel.Info{Kind: channel.KindNumber}
	for name, target := range map[string]*Target{
		"a list of values": {Info: number, Rule: limits.Rule{Writable: true, Restore: true, Allowed: []channel.Value{channel.Number(0), channel.Number(1)}}},
		"a command":        {Info: number, Rule: limits.Rule{Writable: true, Min: new(0.0), Max: new(1.0)}},
	} {
		ramped := &Target{Info: number, Rule: limits.Rule{Writable: true, Restore: true, Min: new(0.0), Max: new(1.0), MaxStep: 0.25}}
		move := Move{To: channel.Number(1)}
		route, err := Route([]Leg{{Target: ramped, Move: move, From: channel.Number(0)}, {Target: target, Move: move, From: channel.Number(0)}})
		if err != nil || len(route) != 4 || len(route[2]) != 1 || len(route[3]) != 2 {
			t.Errorf("%s goes by %v (%v)", name, route, err)
		}
	}
}

func TestChannelsThatEverMovedTogetherAreOneGroup(t *testing.T) {
	var groups Groups
	groups.Join("c", "d")
	groups.Join("a", "b")
	groups.Join("d", "a")
	want := map[string]int{"e": 1, "a": 2, "b": 2, "c": 2, "d": 2, "f": 3}
	if got := groups.Numbers([]string{"e", "a", "b", "c", "d", "f"}); !maps.Equal(got, want) {
		t.Errorf("the groups are %v", got)
	}
}
