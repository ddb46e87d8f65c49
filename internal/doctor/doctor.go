// Package doctor looks for what is wrong with a workspace, and says how to mend each thing.
// It reads from the machine and never writes to it. Its repairs change no setting and no limit.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tandem/internal/app"
	"tandem/internal/fault"
	"tandem/internal/security"
)

// A Finding is the verdict of one check on one thing.
type Finding = security.Finding

// Checks names what can be examined, in order.
var Checks = []string{"config", "store", "control", "limits", "models", "services", "sandbox", "programs", "performance"}

// An examination gathers findings.
type examination struct {
	app.Session
	project string
	check   string
	found   []Finding
	storeUp bool
	survey  *survey
}

// Examine makes some checks, or with none all. With fix it applies each safe repair, once that is audited.
func Examine(ctx context.Context, s app.Session, project string, checks []string, fix bool) ([]Finding, error) {
	for _, name := range checks {
		if !slices.Contains(Checks, name) {
			return nil, fault.Usage.New("there is no check %.100q%s", name, fault.DidYouMean(name, Checks)).WithHint("The checks are %s.", strings.Join(Checks, ", "))
		}
	}
	x := &examination{Session: s, project: project}
	unavailable := s.DB.Ready(ctx)
	x.storeUp = unavailable == nil
	for i, examine := range []func(context.Context){x.config, x.store, x.control, x.limits, x.models, x.services, x.sandbox, x.programs, x.performance} {
		switch x.check = Checks[i]; {
		case len(checks) > 0 && !slices.Contains(checks, x.check):
		case x.check == "store" && !x.storeUp:
			x.failed("", unavailable)
		case !x.storeUp && slices.Contains([]string{"models", "sandbox", "performance"}, x.check):
			x.warn("Mend the store first.", "not checked, since that needs the store")
		default:
			examine(ctx)
		}
	}
	for i, f := range x.found {
		f.Message = fault.Redact(f.Message)
		if x.found[i] = f; f.Repair == nil {
			continue
		}
		if !fix {
			x.found[i].Fix = "`tandem doctor --fix` mends this."
		} else if err := x.repair(ctx, f); err != nil {
			x.found[i].Fix = "It could not be mended: " + err.Error()
		} else {
			x.found[i] = Finding{Check: f.Check, Verdict: security.OK, Message: "mended: " + f.Message}
		}
	}
	return x.found, ctx.Err()
}

func (x *examination) repair(ctx context.Context, f Finding) error {
	if err := x.Record(ctx, "doctor.repair", f.Message, nil); err != nil {
		return err
	}
	return f.Repair()
}

// Unopened is the finding on a workspace that cannot even be opened.
func Unopened(err error) Finding {
	f := fault.From(err)
	check := "config"
	if strings.HasPrefix(f.Code, "store.") {
		check = "store"
	}
	return Finding{Check: check, Verdict: security.Fail, Message: fault.Redact(f.Message), Fix: f.Hint}
}

func (x *examination) add(verdict, fix, format string, args ...any) {
	x.found = append(x.found, Finding{Check: x.check, Verdict: verdict, Message: fmt.Sprintf(format, args...), Fix: fix})
}

func (x *examination) fail(fix, format string, args ...any) {
	x.add(security.Fail, fix, format, args...)
}
func (x *examination) warn(fix, format string, args ...any) {
	x.add(security.Warn, fix, format, args...)
}
func (x *examination) pass(format string, args ...any) { x.add(security.OK, "", format, args...) }

// failed reports an error, if there is one, with its own hint as the fix.
func (x *examination) failed(about string, err error) bool {
	if f := fault.From(err); f != nil {
		x.fail(f.Hint, "%s", strings.TrimPrefix(about+": "+f.Message, ": "))
	}
	return err != nil
}

// otherwise passes the check in hand, if it has found nothing.
func (x *examination) otherwise(format string, args ...any) {
	if len(x.found) == 0 || x.found[len(x.found)-1].Check != x.check {
		x.pass(format, args...)
	}
}

// adopt takes over what another package's check found wrong.
func (x *examination) adopt(found []Finding) {
	for _, f := range found {
		if f.Check = x.check; f.Verdict != security.OK {
			x.found = append(x.found, f)
		}
	}
}
