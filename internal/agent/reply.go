package agent

import (
	"encoding/json"
	"fmt"
	"slices"

	"tandem/internal/fault"
	"tandem/internal/llm"
	"tandem/internal/store"
)

const (
	mostCalls = 32 // of one reply
	mostCuts  = 2  // replies of one turn that were cut amid their calls, after which the model may try again
)

// Faults of a reply.
var (
	ReplyCut     = fault.Define("agent.reply_cut", fault.Failed, `Say "continue", ask for less at a time, or raise the model's max_output_tokens in tandem.toml.`)
	TooManyCalls = fault.Define("agent.too_many_calls", fault.Invalid, "Make fewer calls in one reply. A pattern reads many channels in one call.")
)

// tidy gives each call an id of its own, and marks those that must not run.
func tidy(reply llm.Reply, limit int, earlier []Entry) llm.Message {
	message := reply.Message
	message.Role, message.Cut = llm.Assistant, wasCut(reply, limit)
	// One call past the bound stays, so that its result can say what became of the rest.
	message.Calls = slices.Clone(message.Calls[:min(len(message.Calls), mostCalls+1)])
	taken := map[string]bool{"": true}
	for _, e := range earlier {
		taken[e.CallID] = true
	}
	for i := range message.Calls {
		call := &message.Calls[i]
		if taken[call.ID] {
			call.ID = store.NewID("call_")
		}
		taken[call.ID] = true
		switch {
		case message.Cut: // its whole calls may depend on the one that is not
			call.NotRun = fmt.Sprintf("the reply was cut at the output limit of %d tokens, thinking included, so none of its calls was run", limit)
		case i == mostCalls:
			call.NotRun = fmt.Sprintf("the reply made %d calls, and only the first %d were run", len(reply.Message.Calls), mostCalls)
		}
	}
	if message.Cut && len(message.Calls) == 0 {
		message.Text += fmt.Sprintf("\n\n[The reply was cut at the output limit of %d tokens, thinking included.]", limit)
		message.Opaque = nil
	}
	return message
}

// wasCut also knows a reply that has used up its limit amid a call's arguments, whatever reason its server gave for the end.
func wasCut(reply llm.Reply, limit int) bool {
	calls := reply.Message.Calls
	if reply.Truncated || len(calls) == 0 {
		return reply.Truncated
	}
	return limit > 0 && reply.Usage.Output >= int64(limit) && !json.Valid([]byte(calls[len(calls)-1].Arguments))
}

// notRun is the fault of a call that tidy has marked.
func notRun(call llm.Call, cut bool) error {
	if cut {
		return ReplyCut.New("%s", call.NotRun).WithHint("Make the calls again, shorter or one to a reply.")
	}
	return TooManyCalls.New("%s", call.NotRun)
}

// lastReply is the newest message of the model.
func lastReply(entries []Entry) llm.Message {
	for _, e := range slices.Backward(entries) {
		if e.Role == llm.Assistant {
			return e.Message
		}
	}
	return llm.Message{}
}
