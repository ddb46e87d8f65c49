// Package api holds the documents that the server and its client exchange, where
// app.Service has none of its own.
package api

import (
	"encoding/json"
	"errors"
	"time"

	"tandem/internal/fault"
	"tandem/internal/gate"
)

// MaxPage is the most items in one page of a list.
const MaxPage = 1000

// A Problem is a fault as an RFC 9457 document.
type Problem struct {
	Type     string     `json:"type" doc:"urn:tandem:fault: and the code."`
	Title    string     `json:"title"`
	Status   int        `json:"status"`
	Detail   string     `json:"detail" doc:"What happened, and to what."`
	Code     string     `json:"code" doc:"It never changes, so match on this."`
	Hint     string     `json:"hint" doc:"What to do next."`
	Kind     fault.Kind `json:"kind" enum:"failed,invalid,not_found,conflict,refused,rejected,interrupted"`
	Severity string     `json:"severity"`
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus implements huma.StatusError.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType implements huma.ContentTypeFilter.
func (*Problem) ContentType(string) string { return "application/problem+json" }

// Fault is the error that the problem was made from.
func (p *Problem) Fault() *fault.Error {
	return &fault.Error{Code: p.Code, Message: p.Detail, Hint: p.Hint, Kind: p.Kind, Severity: p.Severity}
}

// Channels names channels or patterns.
type Channels struct {
	Channels []string `json:"channels"`
}

// ChannelsAt asks for the values that channels had.
type ChannelsAt struct {
	Channels []string  `json:"channels"`
	Time     time.Time `json:"time"`
}

// Changes is a gate.Edit whose empty Only, which chooses no action, survives JSON.
type Changes struct {
	Only Actions        `json:"only,omitzero" nullable:"false" doc:"The actions to run, counted from 1."`
	Set  map[string]any `json:"set,omitempty" doc:"New values by ACTION.KEY, such as 4.steps."`
}

// Actions numbers some of a plan's actions.
type Actions []int

// UnmarshalJSON refuses null, which some clients send for "none" and which would otherwise approve all.
func (a *Actions) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return errors.New("only cannot be null: leave it out to choose every action")
	}
	return json.Unmarshal(data, (*[]int)(a))
}

// Gate is the edit as the gate takes it.
func (e Changes) Gate() gate.Edit { return gate.Edit{Only: e.Only, Set: e.Set} }

// Approve is a person's yes.
type Approve struct {
	Hash string `json:"hash" minLength:"1" doc:"The hash of the approval as it was shown."`
	Changes
	Comment string `json:"comment,omitempty" maxLength:"20000"`
}

// Reject is a person's no.
type Reject struct {
	Hash    string `json:"hash,omitempty" doc:"If given, it must still be the approval's hash."`
	Comment string `json:"comment,omitempty" maxLength:"20000"`
	Revise  bool   `json:"revise,omitempty" doc:"Sends a task's response back with the comment, instead of ending the task."`
}

// StopReason says why everything is stopped.
type StopReason struct {
	Reason string `json:"reason,omitempty"`
}
