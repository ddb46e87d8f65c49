package plan

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store"
)

// creditApproval notes who approved and who edited. After an edit or a partial approval, the title that the run
// was asked for under is no longer true, so it gets one that says what runs. Its last audit entry repeats that.
func (x *execution) creditApproval(tx *store.Tx, ap gate.Approval, p *Proposal) error {
	x.result.ApprovedBy = ap.DecidedBy
	if p.Resumes != "" || !ap.Edited && len(p.Skip) == 0 {
		return nil
	}
	editors, err := editorsOf(tx, x.active.ID)
	if err != nil {
		return err
	}
	x.result.EditedBy = editors
	people := "approved by " + ap.DecidedBy
	if len(editors) > 0 {
		people = "edited by " + strings.Join(editors, " and ") + ", " + people
	}
	var numbers, texts []string
	for _, number := range p.Skip {
		numbers, texts = append(numbers, fmt.Sprint(number)), append(texts, fmt.Sprintf("%d (%s)", number, p.view(number).Text))
	}
	title, note := people, "This plan was "+people+"."
	if len(p.Skip) > 0 {
		title += "; left out: action " + block.Some(numbers, ", ")
		note += " Left out: action " + block.Some(texts, ", ") + "."
	}
	if !slices.Contains(x.result.Notes, note) {
		x.result.Notes = append(x.result.Notes, note)
	}
	return x.active.Retitle(tx, run.Headline(p.Summary())+" ("+title+")")
}

// editorsOf names those who changed a value in any of a run's approvals.
func editorsOf(from store.Reader, id string) (names []string, err error) {
	entries, err := gate.Entries(from, gate.AuditFilter{Run: id, Action: "approval", Oldest: true})
	for _, e := range entries {
		var detail struct{ Edit gate.Edit }
		if json.Unmarshal(e.Detail, &detail) == nil && len(detail.Edit.Set) > 0 && !slices.Contains(names, e.Operator) {
			names = append(names, e.Operator)
		}
	}
	return names, err
}
