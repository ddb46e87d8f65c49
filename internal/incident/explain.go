package incident

import (
	"strings"

	"tandem/internal/fault"
)

// An Explanation says what an error means, and what to do about it.
type Explanation struct {
	Code       string     `json:"code"`
	Kind       fault.Kind `json:"kind"`
	Severity   string     `json:"severity"`
	Exit       int        `json:"exit_status"`
	Resolution string     `json:"resolution"`
	Recovery   string     `json:"recovery,omitempty"` // what Tandem does by itself
}

// Explain looks a code up, in any letter case.
func Explain(code string) (Explanation, error) {
	var names []string
	for _, c := range fault.Codes() {
		if names = append(names, c.Name); strings.EqualFold(c.Name, strings.TrimSpace(code)) {
			return Explanation{c.Name, c.Kind, c.Kind.Severity(), c.Kind.ExitStatus(), c.Hint, recoveryOf(c.Name)}, nil
		}
	}
	return Explanation{}, Unknown.New("there is no error code %.100q%s", code, fault.DidYouMean(code, names))
}

// Explain fits the explanation to the pattern's latest incident, whose code a later release may have dropped.
func (p Pattern) Explain() Explanation {
	return Explanation{p.Code, p.Latest.Kind, p.Severity, p.Latest.Kind.ExitStatus(), p.Latest.Hint, recoveryOf(p.Code)}
}

func recoveryOf(code string) string {
	switch code {
	case "model.busy", "model.unreachable", "model.cut_off":
		return "It backs off and asks again, up to agent.retries times, and then asks the model's fallback, if it has one."
	case "model.denied", "model.no_credit":
		return "It asks the model's fallback, if it has one."
	case "model.context_full":
		return "It compacts the conversation, and asks again."
	case "channel.unreachable":
		return "It connects again at the next use, and a watch by itself. A write is never repeated."
	case "env.missing_package":
		return "It proposes the install, and runs the code again once that is approved."
	}
	return ""
}
