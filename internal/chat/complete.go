package chat

import (
	"context"
	"slices"
	"strings"

	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/gate"
	"tandem/internal/llm/phrases"
	"tandem/internal/ops"
	"tandem/internal/run"
)

// Nouns are what Candidates can list.
var Nouns = []string{"CHANNEL", "RUN", "APPROVAL", "STOP", "THREAD", "MODEL", "AGENT", "TOOL", "SKILL"}

// mostCandidates bounds the runs that are offered, and what the chat lists at once.
const mostCandidates = 40

// A Candidate is one way to finish a word.
type Candidate struct {
	Word, About string
	Partial     bool // more of the word is to come
}

// Fits reports whether it goes on from what was typed, in any letter case, and is one harmless word.
func (c Candidate) Fits(typed string) bool {
	return strings.HasPrefix(strings.ToLower(c.Word), strings.ToLower(typed)) && block.Plain(c.Word) == c.Word && !strings.ContainsAny(c.Word, " \t\n`$;&|<>")
}

// Note is About, on one line that a terminal can show.
func (c Candidate) Note() string {
	return run.Headline(strings.Join(strings.Fields(block.Plain(c.About)), " "))
}

// Candidates lists what a noun may stand for. What cannot be listed just offers nothing.
func Candidates(ctx context.Context, service ops.Service, noun, typed string) (found []Candidate) {
	add := func(word, about string) { found = append(found, Candidate{Word: word, About: about}) }
	switch noun {
	case "CHANNEL":
		return channels(ctx, service, typed)
	case "RUN":
		runs, _ := service.Runs(ctx, run.Filter{Limit: mostCandidates})
		for _, r := range runs {
			add(r.ID, string(r.State)+": "+r.Summary)
		}
	case "APPROVAL":
		approvals, _ := service.Approvals(ctx, gate.ApprovalFilter{Limit: mostCandidates})
		for _, ap := range approvals {
			add(ap.ID, ap.Summary)
		}
	case "THREAD":
		threads, _ := service.Threads(ctx)
		for _, t := range threads {
			add(t.ID, t.Title)
		}
	case "STOP":
		status, _ := service.Status(ctx)
		for _, stop := range status.Stops {
			add(stop.ID, stop.Reason)
		}
	case "MODEL":
		status, _ := service.Status(ctx)
		for _, model := range status.Models {
			add(model.Name, model.Model)
		}
	case "AGENT":
		types, _ := service.AgentTypes(ctx)
		for name, agent := range types {
			add(name, agent.Description)
		}
	case "TOOL":
		prompt, _ := service.Prompt(ctx)
		for _, name := range prompt.Tools {
			add(name, "")
		}
	case "SKILL":
		prompt, _ := service.Prompt(ctx)
		for _, skill := range prompt.Skills {
			add(skill.Name, skill.Description)
		}
	}
	return found
}

// channels goes on a part of a name at a time, and further for as long as there is only one way.
func channels(ctx context.Context, service ops.Service, typed string) (found []Candidate) {
	for {
		next, _ := service.Find(ctx, app.Search{Text: typed, Browse: true})
		if b := next.Branches; len(b) == 1 && len(b[0].Prefix) > len(typed) {
			typed = b[0].Prefix
			continue
		}
		for _, b := range next.Branches {
			found = append(found, Candidate{b.Prefix, b.Description, b.Count > 1 || strings.ContainsAny(b.Prefix[len(b.Prefix)-1:], ":-_/.{}")})
		}
		return found
	}
}

// candidates are for the word that follows some others on a line.
func (c *Chat) candidates(ctx context.Context, before []string, typed string) (found []Candidate) {
	words := func(all ...string) {
		for _, word := range all {
			found = append(found, Candidate{Word: word})
		}
	}
	first := strings.ToLower(append(before, "")[0])
	switch noun := map[string]string{"/provider": "MODEL", "/skill": "SKILL", "undo": "RUN"}[first]; {
	case first == "" && strings.HasPrefix(typed, "/"):
		words(commandNames()...)
	case first == "/help":
		words(topicNames()...)
	case noun != "" && len(before) == 1:
		found = Candidates(ctx, c.Service, noun, typed)
	case first == "run" && c.Scripts != nil:
		words(c.Scripts()...)
	case first == "":
		words(phrases.Openings...)
		found = append(found, channels(ctx, c.Service, typed)...)
	default:
		found = channels(ctx, c.Service, typed)
		if found == nil && typed != "" {
			found = slices.Concat(Candidates(ctx, c.Service, "RUN", typed), Candidates(ctx, c.Service, "APPROVAL", typed))
		}
	}
	return slices.DeleteFunc(found, func(candidate Candidate) bool { return !candidate.Fits(typed) })
}

// complete finishes the word before the cursor as far as its candidates agree, and returns them if that is no further.
func (c *Chat) complete(ctx context.Context, head string) (longer string, choices []string) {
	at := strings.LastIndexAny(head, " ,") + 1
	found := c.candidates(ctx, strings.Fields(head[:at]), head[at:])
	if len(found) == 0 {
		return head, nil
	}
	if len(found) == 1 && !found[0].Partial {
		return head[:at] + found[0].Word + " ", nil
	}
	common := found[0].Word
	for _, candidate := range found {
		for choices = append(choices, candidate.Word); !strings.HasPrefix(candidate.Word, common); {
			common = strings.ToValidUTF8(common[:len(common)-1], "")
		}
	}
	if len(common) > len(head[at:]) {
		return head[:at] + common, nil
	}
	if len(choices) > mostCandidates {
		choices = append(choices[:mostCandidates], "…")
	}
	return head, choices
}
