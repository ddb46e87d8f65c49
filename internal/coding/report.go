package coding

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"tandem/internal/block"
	"tandem/internal/gate"
	"tandem/internal/run"
)

// The headings that an improvement's report always has.
const (
	headingConstitution = "Constitution Acknowledgement"
	headingRubric       = "Scoring Rubric"
	headingEnergy       = "Energy Budget"
	headingAudit        = "Audit Log"
)

func figure(x *float64) string {
	if x == nil {
		return "-"
	}
	return fmt.Sprintf("%g", *x)
}

// scores shows the state before, and every attempt.
func (i *improving) scores() []block.Block {
	if i.Before == nil {
		return nil
	}
	rows := [][]string{{"before", "", "", figure(i.Before.Measured), "", "the tests " + map[bool]string{true: "pass", false: "fail"}[i.Before.Tests.Green()]}}
	for _, at := range i.Attempts {
		verdict := cmp.Or(at.Failed, "verified")
		if i.Winner != nil && at.Run == i.Winner.Run {
			verdict = "verified, and the winner"
		}
		rows = append(rows, []string{fmt.Sprint(at.Round), fmt.Sprint(at.Number), at.Model, figure(at.Measured), fmt.Sprint(at.Lines), verdict})
	}
	return []block.Block{block.OfTable("Attempts", []string{"round", "attempt", "model", "measured", "lines", "verdict"}, rows)}
}

// report makes the run's result, blocks and report.md say where the improvement stands. All of it is in the runtime's words.
func (i *improving) report(ctx context.Context, why error) error {
	a, standing := i.active, "No attempt has been verified."
	if i.Winner != nil {
		standing = fmt.Sprintf("Attempt %d of round %d is the winner.", i.Winner.Number, i.Winner.Round)
	}
	if why != nil && !errors.Is(why, run.ErrWaiting) {
		standing += " It ended: " + why.Error()
	}
	entries, err := gate.Entries(i.runs.DB.Read(ctx), gate.AuditFilter{Run: a.ID, Oldest: true})
	var trail [][]string
	for _, entry := range entries {
		trail = append(trail, []string{fmt.Sprint(entry.Seq), entry.Time.Local().Format(time.TimeOnly), entry.Operator, entry.Action, run.Headline(entry.Summary)})
	}
	e := i.Energy
	a.Blocks = slices.Concat([]block.Block{
		block.OfLines("Goal", i.Title, standing),
		block.OfLines(headingConstitution, fmt.Sprintf("The constitution (SHA-256 %.6x) opened every prompt.", sha256.Sum256([]byte(i.Job.Constitution))),
			"Tandem itself held each change set to its scope, ran every check, ruled out attempts that may weaken tests, kept this trail and counted the budget."),
		block.OfLines(headingRubric, i.terms()...)}, i.scores(), []block.Block{
		block.OfLines(headingEnergy, fmt.Sprintf("Planned: at most %d. Actual: %d, of which %d model calls and %d tool calls.", e.Planned, e.Actual, e.ModelCalls, e.ToolCalls),
			fmt.Sprintf("Tokens: %d of %d.", i.Tokens, i.Job.Tokens)),
		block.OfTable(headingAudit, []string{"entry", "time", "who", "action", "what"}, trail)}, i.landed)
	keep(a, i.Report)
	return cmp.Or(err, a.Keep("report.md", block.Markdown(a.Blocks)))
}
