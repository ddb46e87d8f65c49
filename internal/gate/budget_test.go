package gate

import (
	"context"
	"errors"
	"testing"
	"time"

	"tandem/internal/config"
	"tandem/internal/run"
	"tandem/internal/store"
)

func tokens(n int64) Cost { return Cost{Tokens: n} }

// call reserves and settles a model call.
func (h *host) call(b busy, bound, cost Cost) error {
	reservation, err := h.Reserve(h.ctx, b.Active, "m", bound)
	if err != nil {
		return err
	}
	return b.Write(func(tx *store.Tx) error { return h.Settle(tx, b.Run, reservation, cost) })
}

func (h *host) spentToday(used, reserved float64) {
	h.Helper()
	meters, err := h.Today(h.from())
	if h.ok(err); meters[0].Used != used || meters[0].Reserved != reserved {
		h.Fatalf("the meter is %+v, want %v used and %v reserved", meters[0], used, reserved)
	}
}

func (h *host) release() {
	h.Helper()
	_, err := h.Release(h.ctx, bob, "")
	h.ok(err)
}

func TestRacingCallsNeverPassABudgetTogether(t *testing.T) {
	both(t, func(h *host) {
		h.config.Budget.DailyTokens = new(int64(350))
		var calls []func() error
		for range 6 {
			racer := newHost(h.T, h.address)
			racer.config = h.config
			b := racer.busy(run.Spec{})
			calls = append(calls, func() error { return racer.call(b, tokens(100), tokens(100)) })
		}
		results, passed := make(chan error), 0
		for _, call := range calls {
			go func() { results <- call() }()
		}
		for range calls {
			if err := <-results; err == nil {
				passed++
			} else if !errors.Is(err, OverBudget) && !errors.Is(err, Stopped) {
				h.Error(err)
			}
		}
		if h.spentToday(300, 0); passed != 3 {
			h.Fatalf("%d calls passed", passed)
		}
	})
}

func TestACallWaitsForReservationsThatMayTurnOutFree(t *testing.T) {
	both(t, func(h *host) {
		h.config.Budget.DailyTokens = new(int64(150))
		first, second := h.busy(run.Spec{}), h.busy(run.Spec{})
		reservation, err := h.Reserve(h.ctx, first.Active, "m", tokens(100))
		h.ok(err)
		impatient, cancel := context.WithTimeout(h.ctx, time.Nanosecond)
		defer cancel()
		_, err = h.Reserve(impatient, second.Active, "m", tokens(100))
		h.fails(err, context.DeadlineExceeded)
		waited := make(chan error)
		go func() { waited <- h.call(second, tokens(100), tokens(40)) }()
		h.ok(first.Write(func(tx *store.Tx) error { return h.Settle(tx, first.Run, reservation, Cost{}) }))
		h.ok(<-waited)
		h.spentToday(40, 0)
	})
}

func TestEveryLimitOfZeroAllowsNothing(t *testing.T) {
	both(t, func(h *host) {
		b, cost := h.busy(run.Spec{Project: "p", AgentType: "a", Thread: "t"}), Cost{Tokens: 1, USD: 1e-6, Priced: true}
		for _, zero := range []config.Allowance{{DailyTokens: new(int64)}, {ThreadTokens: new(int64)}, {DailyUSD: new(float64)}, {ThreadUSD: new(float64)}} {
			for _, budget := range []config.Budget{{Allowance: zero}, {Projects: map[string]config.Allowance{"p": zero}}, {Agents: map[string]config.Allowance{"a": zero}}} {
				h.config.Budget = budget
				h.fails(h.Affords(h.from(), b.Run, "m", cost), OverBudget)
				h.fails(h.call(b, cost, cost), OverBudget)
				h.release()
			}
		}
		h.config.Budget = config.Budget{}
		h.ok(h.call(b, cost, cost))
		h.ok(h.SetAllowance(h.ctx, bob, "p", "", config.Allowance{DailyTokens: new(int64(1))}))
		h.fails(h.call(b, cost, cost), OverBudget)
	})
}

func TestAMoneyLimitRefusesAModelWithNoPrice(t *testing.T) {
	both(t, func(h *host) {
		b := h.busy(run.Spec{})
		h.config.Budget.DailyUSD = new(10.0)
		h.fails(h.call(b, tokens(1), tokens(1)), NoPrice)
		h.ok(h.call(b, Cost{Tokens: 1, Priced: true}, tokens(1)))
	})
}

func TestAnOrphanedReservationBecomesSpendAndWarnsLikeAnyOther(t *testing.T) {
	both(t, func(h *host) {
		h.config.Budget.ThreadTokens = new(int64(1000))
		for i, leave := range []func(busy){
			func(b busy) { b.end(); h.ok(<-b.done) },
			func(busy) { h.exec(`UPDATE runs SET lease_until = 1`); h.ok(h.runs.Sweep(h.ctx)) },
		} {
			b := h.busy(run.Spec{Thread: "t"})
			_, err := h.Reserve(h.ctx, b.Active, "m", tokens(400))
			h.ok(err)
			h.spentToday(400*float64(i), 400)
			leave(b)
			h.spentToday(400*float64(i+1), 0)
		}
		warnings, err := run.Events(h.from(), run.EventFilter{Type: EventBudgetWarning})
		if spent, _ := Spent(h.from(), "t"); err != nil || len(warnings) != 1 || spent.Tokens != 800 {
			h.Fatalf("%d warnings at %d tokens (%v)", len(warnings), spent.Tokens, err)
		}
	})
}

func (h *host) warnings() int {
	h.Helper()
	warnings, err := run.Events(h.from(), run.EventFilter{Type: EventBudgetWarning})
	h.ok(err)
	return len(warnings)
}

func TestAWarningBeforeAnythingIsSpentNamesTheNextCall(t *testing.T) {
	both(t, func(h *host) {
		h.config.Budget.DailyTokens = new(int64(100))
		h.ok(h.call(h.busy(run.Spec{}), tokens(90), tokens(1)))
		warnings, err := run.Events(h.from(), run.EventFilter{Type: EventBudgetWarning})
		h.ok(err)
		const want = "daily_tokens has 100 tokens left of 100 tokens, and the next model call may take up to 90 tokens"
		if got := run.DataOf[Meter](warnings[0]).Warning(); got != want {
			h.Fatal(got)
		}
	})
}

func TestTheWarningComesOnceWhenTheNextCallMayReachFourFifths(t *testing.T) {
	both(t, func(h *host) {
		h.config.Budget.DailyTokens = new(int64(100))
		b := h.busy(run.Spec{})
		for call := 1; call <= 10; call++ {
			if h.ok(h.call(b, tokens(10), tokens(10))); (h.warnings() == 1) != (call >= 7) {
				h.Fatalf("after call %d there are %d warnings", call, h.warnings())
			}
		}
	})
}

func TestABudgetOfAnySizeWarnsBeforeItsFirstRefusal(t *testing.T) {
	both(t, func(h *host) {
		for i, limit := range []int64{0, 5_000, 13_000, 20_000, 61_000} {
			h.config.Budget.ThreadTokens = &limit
			b, warnedAhead := h.busy(run.Spec{}), false
			for h.call(b, tokens(12_500), tokens(3_000)) == nil {
				warnedAhead = h.warnings() == i+1
			}
			if h.warnings() != i+1 || warnedAhead != (limit > 12_500) {
				h.Errorf("a limit of %d: %d warnings, and ahead of the refusal: %v", limit, h.warnings()-i, warnedAhead)
			}
		}
	})
}

func TestRaisingALimitLiftsOnlyTheStopThatItCaused(t *testing.T) {
	both(t, func(h *host) {
		b := h.busy(run.Spec{Project: "Straße", Thread: "t"})
		h.ok(h.SetAllowance(h.ctx, bob, "STRASSE", "", config.Allowance{DailyTokens: new(int64(10))}))
		h.fails(h.call(b, tokens(20), tokens(20)), OverBudget)
		h.fails(h.StopCalls(h.busy(run.Spec{Thread: "other"}).Active, ScopeThread, "it loops"), Stopped)
		h.ok(h.SetAllowance(h.ctx, bob, "straße", "", config.Allowance{DailyTokens: new(int64(9)), ThreadTokens: new(int64(500))}))
		h.fails(h.call(b, tokens(1), tokens(1)), Stopped)
		h.ok(h.SetAllowance(h.ctx, bob, "strasse", "", config.Allowance{DailyTokens: new(int64(50))}))
		h.ok(h.call(b, tokens(20), tokens(20)))
		h.ok(h.call(h.busy(run.Spec{Project: "STRASSE"}), tokens(5), tokens(5)))
		if stops, err := h.Stops(h.from()); err != nil || len(stops) != 1 || stops[0].Target != "other" {
			h.Errorf("the stops are %v (%v)", stops, err)
		}
		if usage, err := UsageSince(h.from(), time.Now().AddDate(0, 0, -1)); err != nil || len(usage) != 1 || usage[0].Tokens != 25 {
			h.Errorf("the usage is %v (%v)", usage, err)
		}
	})
}

func TestAChangeToABudgetThatSomeoneElseHasChangedIsRefused(t *testing.T) {
	both(t, func(h *host) {
		seen := Version(config.Allowance{})
		h.ok(h.SetAllowance(h.ctx, bob, "p", seen, config.Allowance{DailyTokens: new(int64(10))}))
		h.fails(h.SetAllowance(h.ctx, cat, "p", seen, config.Allowance{DailyUSD: new(5.0)}), BudgetChanged)
		now, err := h.Allowance(h.from(), "p")
		if h.ok(err); now.DailyTokens == nil || now.DailyUSD != nil {
			h.Fatalf("the budget is %+v", now)
		}
		h.ok(h.SetAllowance(h.ctx, cat, "p", Version(now), config.Allowance{DailyTokens: now.DailyTokens, DailyUSD: new(5.0)}))
	})
}

func TestTenPressesOfTheStopNeedOneRelease(t *testing.T) {
	both(t, func(h *host) {
		for range 9 {
			h.stop()
		}
		last, err := h.Stop(h.ctx, cat, "fire")
		h.ok(err)
		if stops, err := h.Stops(h.from()); err != nil || len(stops) != 1 || stops[0].Reason != "smoke; again by cat: fire" {
			h.Fatalf("the stops are %v (%v)", stops, err)
		}
		if presses := h.find(AuditFilter{Action: EventStopped}); len(presses) != 10 {
			h.Errorf("%d presses were audited", len(presses))
		}
		_, err = h.Release(h.ctx, bob, last.ID)
		h.ok(errors.Join(err, h.Allows(h.from(), ""), h.latch.check()))
	})
}

func TestAThreadsSpendOutlastsItsRunsAndTheDay(t *testing.T) {
	both(t, func(h *host) {
		h.config.Budget.ThreadTokens = new(int64(100))
		h.ok(h.call(h.busy(run.Spec{Thread: "t"}), tokens(60), tokens(60)))
		h.exec(`UPDATE spend_totals SET period = '2001-01-01' WHERE period NOT LIKE 'thread %'`)
		h.spentToday(0, 0)
		h.fails(h.call(h.busy(run.Spec{Thread: "t"}), tokens(60), tokens(60)), OverBudget)

		threadless := h.busy(run.Spec{})
		h.ok(h.call(threadless, tokens(60), tokens(60)))
		h.fails(h.call(threadless, tokens(60), tokens(60)), OverBudget)
		h.ok(h.call(h.busy(run.Spec{}), tokens(60), tokens(60)))
	})
}

func TestAnAutomaticStopHaltsOnlyTheModelCallsOfItsScope(t *testing.T) {
	both(t, func(h *host) {
		h.config.Budget.Projects = map[string]config.Allowance{"p": {DailyTokens: new(int64(10))}}
		culprit, sibling, stranger := h.busy(run.Spec{Project: "p", Thread: "t1"}), h.busy(run.Spec{Project: "p", Thread: "t2"}), h.busy(run.Spec{Thread: "t3"})
		h.fails(h.StopCalls(culprit.Active, ScopeThread, "it loops"), Stopped)
		h.fails(h.Affords(h.from(), culprit.Run, "m", Cost{Priced: true}), Stopped)
		h.ok(h.call(sibling, tokens(1), tokens(1)))
		h.fails(h.call(sibling, tokens(10), tokens(10)), OverBudget)
		h.fails(h.call(sibling, tokens(1), tokens(1)), Stopped)
		h.ok(errors.Join(h.call(stranger, tokens(50), tokens(50)), culprit.Check(), h.Allows(h.from(), "write")))

		stops, err := h.Stops(h.from())
		h.ok(err)
		for _, s := range stops {
			if s.Scope == ScopeProject {
				_, err = h.Release(h.ctx, bob, s.ID)
			}
		}
		h.ok(errors.Join(err, h.Affords(h.from(), sibling.Run, "m", Cost{Priced: true})))
		h.fails(h.Affords(h.from(), culprit.Run, "m", Cost{Priced: true}), Stopped)
	})
}
