package coding

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/run"
)

// mostAttempts bounds the attempts of a round, and the rounds.
const mostAttempts = 50

// BadMix is the fault of a count of attempts that cannot keep the models' ratio.
var BadMix = fault.Define("improve.bad_mix", fault.Refused, "Change the count of attempts, or the mix.")

// mix names the model of each attempt of a round.
func (e *Engine) mix(r Improvement) (models []string, err error) {
	count, shares := cmp.Or(r.Attempts, e.config.Code.Attempts), r.Mix
	if count < 1 || count > mostAttempts {
		return nil, fault.Usage.New("give from 1 to %d attempts", mostAttempts)
	}
	if len(shares) == 0 && r.Model == "" {
		first := map[string]string{}
		for _, name := range slices.Backward(slices.Sorted(maps.Keys(e.config.Models))) {
			first[e.config.Models[name].Provider] = name
		}
		if shares = e.config.Code.Mix; len(shares) == 0 && first["claude-cli"] != "" && first["codex-cli"] != "" {
			shares = map[string]int{first["claude-cli"]: 1, first["codex-cli"]: 4}
		}
	}
	if len(shares) == 0 {
		shares = map[string]int{r.Model: 1}
	}
	total, ratio := 0, []string{}
	for _, name := range slices.Sorted(maps.Keys(shares)) {
		if shares[name] < 1 || shares[name] > 1000 {
			return nil, fault.Usage.New("the share of %s must be from 1 to 1000", name)
		}
		total, ratio = total+shares[name], append(ratio, fmt.Sprint(shares[name], " ", name))
	}
	for _, name := range slices.Sorted(maps.Keys(shares)) {
		model, err := e.model(name)
		if err != nil {
			return nil, err
		}
		if count*shares[name]%total != 0 {
			return nil, BadMix.New("%d attempts cannot keep the ratio of %s; a multiple of %d can", count, strings.Join(ratio, " to "), total)
		}
		models = append(models, slices.Repeat([]string{model}, count*shares[name]/total)...)
	}
	return models, nil
}

// rubric says in words what judge and beats do.
func rubric(j job, maximise bool) []string {
	c := j.Checks
	rules := []string{"An attempt must change something, pass `" + c.Test + "`, and weaken no test."}
	if j.AllowsOldFailures {
		rules = append(rules, "A test that fails on the base may go on failing.")
	}
	rules = append(rules, "Its code is also run under the base's own tests, benchmarks and data, and is measured only with those.")
	if j.NeedsTest {
		rules = append(rules, "A test must reproduce the error: it fails on the old code, and passes with the fix.")
	}
	if c.Measure == "" {
		rules = append(rules, "Nothing is measured, so only the tests verify it.", "The fewest changed lines win.")
	} else {
		way := map[bool][2]string{true: {"higher", "highest"}, false: {"lower", "lowest"}}[maximise]
		rules = append(rules, "`"+c.Measure+"` must print a "+way[0]+" number than before.", "The "+way[1]+" number wins.")
	}
	return append(rules, "Ties go to the lowest attempt number.")
}

// terms are the rubric, and the figure to beat.
func (i *improving) terms() []string {
	if i.Before == nil || i.Before.Measured == nil {
		return i.Rubric
	}
	start := "The starting figure is " + figure(i.Before.Measured) + "."
	if i.Before.Noise > 0 {
		start += fmt.Sprintf(" It varies by %.3g from run to run, so only a larger gain counts.", i.Before.Noise)
	}
	return append(slices.Clone(i.Rubric), start)
}

func (i *improving) attemptOf(child run.Run, out outcome, round, number int, model string) Attempt {
	return Attempt{Round: round, Number: number, Model: model, Run: child.ID, Measured: out.Measured, Lines: out.Lines, Failed: i.judge(child, out)}
}

// judge says why an attempt is not verified, or "". It goes by what Tandem ran, never by what the model said.
func (i *improving) judge(child run.Run, out outcome) string {
	if why := whyNoChange(child, out); why != "" {
		return why
	}
	switch {
	case !i.Job.tolerates(out.Tests):
		return fmt.Sprintf("`%s` ended with status %d", out.Tests.Command, out.Tests.Status)
	case len(out.Flags) > 0:
		return "it may weaken tests: " + strings.Join(out.Flags, "; ")
	case out.Objection != "":
		return out.Objection
	case i.Job.Checks.Measure == "":
	case out.Measured == nil:
		return out.Trouble
	case !i.better(*out.Measured, *i.Before.Measured):
		return fmt.Sprintf("it measured %g, which is no better than %g", *out.Measured, *i.Before.Measured)
	case math.Abs(*out.Measured-*i.Before.Measured) <= i.Before.Noise:
		return fmt.Sprintf("it measured %g, and the base's %g varies by %.3g on its own", *out.Measured, *i.Before.Measured, i.Before.Noise)
	}
	return ""
}

func (i *improving) better(x, than float64) bool { return x != than && x > than == i.request.Maximise }

// beats compares two verified attempts. On a tie the earlier one stays.
func (i *improving) beats(later, earlier Attempt) bool {
	if later.Measured != nil {
		return i.better(*later.Measured, *earlier.Measured)
	}
	return later.Lines < earlier.Lines
}
