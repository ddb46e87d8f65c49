package chat

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"strconv"
	"strings"
	"time"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/plan"
	"tandem/internal/userfile"
)

// ApprovalBlocks lays out what an approval covers.
func ApprovalBlocks(ap gate.Approval) []block.Block {
	head := block.OfLines("Approval " + ap.ID + " for run " + ap.Run)
	if proposal, err := plan.Shown(ap); ap.Kind == plan.Kind && err == nil {
		return append([]block.Block{head}, proposal.Blocks()...)
	}
	var payload struct {
		Blocks []block.Block `json:"ui_blocks"`
	}
	if head.Lines = []string{ap.Summary}; json.Unmarshal(ap.Payload, &payload) != nil || payload.Blocks == nil {
		return []block.Block{head, {Type: "json", JSON: ap.Payload}}
	}
	return append([]block.Block{head}, payload.Blocks...)
}

// ParseEdit reads a choice of actions, such as "1,3" or "2-4", and changes such as "4.steps=11".
func ParseEdit(only, changes []string) (edit gate.Edit, err error) {
	for _, part := range strings.Fields(strings.ReplaceAll(strings.Join(only, " "), ",", " ")) {
		first, last, isRange := strings.Cut(part, "-")
		if !isRange {
			last = first
		}
		from, badFrom := strconv.Atoi(first)
		to, badTo := strconv.Atoi(last)
		if badFrom != nil || badTo != nil || from > to || to > 100_000 {
			return edit, fault.Usage.New("%q is not an action's number, or a range such as 2-4", part)
		}
		for number := from; number <= to; number++ {
			edit.Only = append(edit.Only, number)
		}
	}
	if len(only) > 0 && edit.Only == nil {
		return edit, fault.Usage.New("no action is chosen")
	}
	for _, change := range changes {
		path, text, ok := strings.Cut(change, "=")
		if text = strings.TrimSpace(text); !ok || text == "" {
			return edit, fault.Usage.New("%q is not a change such as 4.steps=11", change)
		}
		value := userfile.Scalar(text)
		if strings.ContainsAny(text[:1], `["`) {
			if value, err = userfile.Tree(text); err != nil {
				return edit, fault.Usage.New("%q cannot be read: %w", change, err)
			}
		}
		if edit.Set == nil {
			edit.Set = map[string]any{}
		}
		edit.Set[strings.TrimSpace(path)] = value
	}
	return edit, nil
}

var errDecidedElsewhere = errors.New("decided elsewhere")

// ask shows a pending approval and, at a terminal, takes the answer. It gives way when someone else answers.
func (w *watcher) ask(ctx context.Context, id string, signals <-chan os.Signal) {
	ap, err := w.service.Approval(ctx, id)
	if w.mention(err); err != nil || ap.State != gate.Pending {
		return
	}
	w.write(w.log, "\n")
	w.blocks(w.log, ApprovalBlocks(ap))
	elsewhere := func() {
		w.Note("Waiting%s for `tandem approvals approve %s` or `tandem approvals reject %s`.", strings.TrimSuffix(ap.Deadline(" until 15:04"), "never"), ap.ID, ap.ID)
	}
	if !w.Interactive() {
		elsewhere()
		return
	}
	asking, giveWay := context.WithCancelCause(ctx)
	defer giveWay(nil)
	go func() {
		for tick := time.Tick(300 * time.Millisecond); ; {
			select {
			case <-asking.Done():
				return
			case <-signals:
				giveWay(errInterrupted)
			case <-tick:
				pending, err := w.service.Approvals(asking, gate.ApprovalFilter{Run: ap.Run})
				if err == nil && (len(pending) == 0 || pending[0].Hash != ap.Hash) {
					giveWay(errDecidedElsewhere)
				}
			}
		}
	}()
	switch err := w.answer(ctx, asking, ap); {
	case err == nil:
	case errors.Is(err, gate.SecondPerson):
		w.Note("%s.", err)
		elsewhere()
	case errors.Is(err, errDecidedElsewhere) || fault.From(err).Kind == fault.Conflict:
		if now, _ := w.service.Approval(ctx, id); now.State == gate.Pending {
			w.Note("Asking again: %s.", err)
		} else if now.ID != "" {
			w.Note("It %s.", now.Standing())
		}
	default:
		w.interrupt(ctx, false)
	}
}

// answer asks until the person has decided. An error means that they have not.
func (w *watcher) answer(ctx, asking context.Context, ap gate.Approval) error {
	prompt := "Approve? y or n: "
	switch ap.Kind {
	case plan.Kind:
		prompt = "Approve? y, n, numbers (1,3) or an edit (2.value=5): "
	case gate.KindResponse:
		prompt = "Approve? y, n, or \"back\" and what to change: "
	}
	if ap.Revisable() {
		prompt = "Approve? y, n, or \"n\" and what to change: "
	}
	decision := gate.Decision{Hash: ap.Hash}
	for {
		w.forgetKeys(ctx)
		line, err := w.readLine(asking, prompt, nil)
		if err != nil {
			return err
		}
		word, rest, _ := strings.Cut(line, " ")
		switch word = strings.ToLower(word); {
		case line == "":
			continue
		case rest == "" && (word == "y" || word == "yes" || word == "approve"):
			decision.Approve = true
			_, err = w.service.Decide(ctx, ap.ID, decision)
		case word == "n" || word == "no" || word == "reject" || word == "back":
			_, err = w.service.Decide(ctx, ap.ID, gate.Decision{Hash: ap.Hash, Comment: strings.TrimSpace(rest), Revise: word == "back"})
		default:
			decision.Edit = w.revise(ctx, ap, decision.Edit, line)
			continue
		}
		if err == nil || errors.Is(err, gate.SecondPerson) || fault.From(err).Kind == fault.Conflict {
			return err
		}
		w.mention(err)
	}
}

// revise adds what was typed to an edit and shows the outcome, or keeps the edit as it was and says why.
func (w *watcher) revise(ctx context.Context, ap gate.Approval, before gate.Edit, line string) gate.Edit {
	var only, changes []string
	for word := range strings.FieldsSeq(strings.NewReplacer(" = ", "=").Replace(line)) {
		if strings.Contains(word, "=") {
			changes = append(changes, strings.TrimSuffix(word, ","))
		} else {
			only = append(only, word)
		}
	}
	edit, err := ParseEdit(only, changes)
	if err == nil {
		if edit.Only == nil {
			edit.Only = before.Only
		}
		all := map[string]any{}
		maps.Copy(all, before.Set)
		maps.Copy(all, edit.Set)
		edit.Set = all
		ap, err = w.service.Preview(ctx, ap.ID, edit)
	}
	if err != nil {
		w.Note("%s. The plan stands as last shown.", err)
		return before
	}
	w.write(w.log, "\n")
	w.blocks(w.log, ApprovalBlocks(ap))
	return edit
}
