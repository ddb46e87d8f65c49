// Package api holds what the server and its client agree on besides the operations: errors and pages.
package api

import (
	"tandem/internal/fault"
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
