package agent

import (
	"regexp"
	"strings"

	"tandem/internal/fault"
)

// A fault's hint is written for a person, who has a terminal and the workspace's files. A model has only its tools.

var forPeople = regexp.MustCompile("`tandem|\\.toml|\\.md|README|(^|[ `])--[a-z]|/\\w+ in the chat")

const (
	lookUp      = "Look the name up with search_device."
	seeLimits   = "read_records with the view limits gives a channel's limits. Only a person can change them."
	leftChanged = "The machine may be left changed. Read the channels and tell the person; undo_run proposes the way back."
	tellPerson  = "Only a person can mend this. Tell them what happened."
)

// modelHints replace hints that send a model where it cannot go, by a fault's code or the start of it.
var modelHints = map[string]string{
	"catalog.no_match":     lookUp,
	"channel.bad_name":     lookUp,
	"channel.unreachable":  "Check the name with search_device. If it is right, its server may be down.",
	"channel.unanswered":   "The write may still land. Read the channel and tell the person.",
	"history.not_archived": "Check the name with search_device. If it is right, the archiver does not record it.",
	"plan.invalid":         "Correct the plan, and propose it again.",
	"plan.no_match":        lookUp,
	"plan.unsafe":          "Look at the channel with get_parameter. " + seeLimits,
	"plan.not_confirmed":   "Read the channel and its readback, and tell the person.",
	"plan.rollback_failed": leftChanged,
	"limits":               seeLimits,
	"run.not_found":        "read_records with the view runs lists them.",
	"run.wrong_state":      "read_records with the view runs says where it stands.",
	"run.no_artifact":      "Give a path that a result has named.",
	"sandbox.over_limit":   "Do less at a time.",
	"job":                  "Correct the tool's arguments, or do less at a time.",
	"job.impossible_state": "Give the charge as charge, and the unpaired electrons as uhf.",
	"job.not_converged":    "Start again from the run's last.xyz, or allow more cycles.",
	"module":               "Correct the arguments or the module, as the message says.",
	"agent.unknown_type":   "Choose one of those.",
	"display.unknown":      "Choose one of the displays that the tool lists, or plot channels.",
	"stop.latched":         "Only a person can release the stop. Propose nothing until they have.",
	fault.Usage.Name:       "Correct the arguments.",
	"skill.not_found":      "Choose one of the skills that are listed.",
	"catalog.incomplete":   "Some channels may be missing from a search. Say so if it matters.",
	"control.read_only":    "Nothing can be written in this workspace. Tell the person what you would have done.",
	"plan.rehearsal_warns": "Tell the person what the rehearsal predicts.",
	"history.post_unsure":  "The entry may have been made. Do not post it again; tell the person.",
}

// refusalHints say how a person's "no" is to be taken, whatever the hint for people says.
var refusalHints = map[string]string{
	fault.Cancelled.Name: "It was cancelled on purpose. Say where things stand, and do not start it again unless you are asked to.",
	"run.rejected":       "A person said no. Propose something else only if their comment asks for it.",
	"run.expired":        "Nobody decided in time. Say so, and do not propose it again unless you are asked to.",
}

func hintForModel(code string, kind fault.Kind, hint string) string {
	family, _, _ := strings.Cut(code, ".")
	switch {
	case refusalHints[code] != "":
		return refusalHints[code]
	case !forPeople.MatchString(hint):
		return hint
	case kind == fault.Interrupted:
		return leftChanged
	case modelHints[code] != "":
		return modelHints[code]
	case modelHints[family] != "":
		return modelHints[family]
	case strings.Contains(hint, "`tandem find"):
		return lookUp
	}
	return tellPerson
}
