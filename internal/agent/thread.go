package agent

import (
	"slices"
	"time"

	"tandem/internal/fault"
	"tandem/internal/llm"
	"tandem/internal/run"
	"tandem/internal/store"
)

// Faults about conversations.
var (
	NoThread   = fault.Define("thread.not_found", fault.NotFound, "List the conversations with `tandem threads`.")
	ThreadBusy = fault.Define("thread.busy", fault.Conflict, "Wait for that run, decide its approval, or cancel it.")
)

// An Entry is one stored message of a conversation.
type Entry struct {
	llm.Message
	Seq  int       `json:"-"`
	Run  string    `json:"run"`
	Time time.Time `json:"time"`
}

func selectEntries(from store.Reader, where string, args ...any) ([]Entry, error) {
	return store.All(from, func(e *Entry) []any { return []any{&e.Seq, &e.Run, store.Time(&e.Time), store.JSON(&e.Message)} },
		`SELECT seq, run, at, message FROM messages `+where, args...)
}

// sqlOthers is the last seq of thread $1 that is not run $2's. A conversation has one open run at a time, so
// that run's messages are those after it, and are found without reading the rest.
func sqlOthers(and string) string {
	return `COALESCE((SELECT seq FROM messages WHERE thread = $1 AND run <> $2 ` + and + ` ORDER BY seq DESC LIMIT 1), 0)`
}

// Transcript returns a conversation, oldest first.
func Transcript(from store.Reader, thread string) ([]Entry, error) {
	return selectEntries(from, `WHERE thread = $1 ORDER BY seq`, thread)
}

// Append adds a message to a run's conversation.
func Append(tx *store.Tx, r run.Run, message llm.Message) error {
	return tx.Exec(`INSERT INTO messages (thread, seq, run, at, message)
		VALUES ($1, (SELECT COALESCE(MAX(seq), 0) + 1 FROM messages WHERE thread = $1), $2, $3, $4)`, transcriptOf(r), r.ID, tx.Now, store.JSON(message))
}

// unanswered lists the calls of the latest reply that have no result yet.
func unanswered(entries []Entry) []llm.Call {
	answered := 0
	for _, e := range slices.Backward(entries) {
		if e.Role != llm.ToolRole {
			return e.Calls[min(answered, len(e.Calls)):]
		}
		answered++
	}
	return nil
}

// closeCalls gives a result to every call that a run leaves open when it ends.
func closeCalls(tx *store.Tx, r run.Run) error {
	if r.Error == nil || transcriptOf(r) == "" || r.Started.IsZero() {
		return nil
	}
	entries, err := selectEntries(tx, `WHERE thread = $1 AND seq > `+sqlOthers("")+` ORDER BY seq`, transcriptOf(r), r.ID)
	calls := unanswered(entries)
	for i := 0; i < len(calls) && err == nil; i++ {
		output := Output{Failed: true, Summary: "This call has no result, because the turn ended as " + string(r.State) +
			". If it proposed a plan, that may have run in part: read the channels before you assume anything."}
		err = Append(tx, r, llm.Message{Role: llm.ToolRole, CallID: calls[i].ID, Text: output.Text(), IsError: true})
	}
	return err
}
