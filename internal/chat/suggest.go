package chat

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	xterm "golang.org/x/term"

	"tandem/internal/agent"
	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/llm/phrases"
	"tandem/internal/machine/plan"
	"tandem/internal/ops"
	"tandem/internal/run"
)

// longestSuggestion bounds one, in bytes.
const longestSuggestion = 200

const suggester = "You see the end of an operator's conversation with a control-room assistant. " +
	"Reply with the one short request that the operator is likeliest to type next, and nothing else."

// An outcome is what became of the last line.
type outcome struct {
	line  string
	run   string       // of its turn
	err   *fault.Error // the last that it met
	found string       // the best hit of its search
}

var meant = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\(did you mean ("(?:[^"\\]|\\.)*")\?\)`) })

// corrected puts what an error says was meant in place of the word of a line that is most like it.
func corrected(line string, err *fault.Error) string {
	if err == nil {
		return ""
	}
	quoted := meant().FindStringSubmatch(err.Message)
	if quoted == nil {
		return ""
	}
	right, _ := strconv.Unquote(quoted[1]) // it was written with %q
	for _, word := range strings.FieldsFunc(line, func(c rune) bool { return c == ' ' || c == ',' }) {
		if word != right && strings.Contains(strings.ToLower(err.Message), strings.ToLower(word)) && fault.DidYouMean(word, []string{right}) != "" {
			return strings.Replace(line, word, right, 1)
		}
	}
	return ""
}

// successor is the line that has most often followed the latest one, or else the likeliest after its first word.
func (h *history) successor() string {
	if h.Len() == 0 {
		return ""
	}
	verb := func(line string) string { return strings.ToLower(append(strings.Fields(line), "")[0]) }
	latest, best, votes := h.At(0), "", map[string]int{}
	for i, line := range h.lines[1:] {
		if before := h.lines[i]; line == latest || line == "/quit" || line == "/exit" {
			continue
		} else if before == latest {
			votes[line] += 2
		} else if verb(before) == verb(latest) {
			votes[line]++
		}
		if votes[line] >= max(2, votes[best]) {
			best = line
		}
	}
	return best
}

// statusIfQuick gives up on a store or a server that hangs, since the prompt is where /stop is typed.
func (c *Chat) statusIfQuick(ctx context.Context) (status ops.Status) {
	answer, service := make(chan ops.Status, 1), c.Service
	go func() {
		status, _ := service.Status(ctx) // then there is nothing to suggest
		answer <- status
	}()
	select {
	case status = <-answer:
	case <-time.After(2 * time.Second):
	}
	return status
}

// likelyNext guesses from what has just happened, and else from habit. sure says that a model would know no better.
func (c *Chat) likelyNext(ctx context.Context, typed *history) (line string, sure bool) {
	if line = corrected(c.last.line, c.last.err); line != "" {
		return line, true
	}
	if status := c.statusIfQuick(ctx); !status.Stopped {
		for _, lock := range status.Locks {
			if !slices.ContainsFunc(status.Runs, func(r run.Run) bool { return r.ID == lock.Run }) {
				return "undo " + lock.Run, true // it ended midway
			}
		}
	}
	switch {
	case c.last.line == "":
		return "", true
	case c.last.found != "":
		return "read " + c.last.found, false
	case typed.successor() != "":
		return typed.successor(), false
	case c.last.run != "":
		if wrote, _ := c.Service.Runs(ctx, run.Filter{Root: c.last.run, Kind: plan.Kind, Effects: true, Limit: 1}); len(wrote) > 0 {
			return "what changed in the last hour", false
		}
		if c.Model == config.Phrases {
			return phrases.Correct(c.last.line), true
		}
	}
	return "", false
}

// An offer is a line that Tab puts at an empty prompt. Only Enter sends it.
type offer struct {
	mu     sync.Mutex
	line   string
	closed bool
}

func (o *offer) make(line string, show func(string)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if line = strings.Join(strings.Fields(block.Plain(line)), " "); !o.closed && line != "" && line != o.line && len(line) <= longestSuggestion {
		o.line = line
		show("Tab: " + line)
	}
}

// take returns the line, after which no other is offered.
func (o *offer) take() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	return o.line
}

// prompt reads a line, with its history, completion and a suggestion.
func (c *Chat) prompt(ctx context.Context, typed *history) (string, error) {
	if !c.Console.Interactive() {
		return c.Console.readLine(ctx, "", nil)
	}
	var next offer
	defer next.take()
	guess, sure := c.likelyNext(ctx, typed)
	next.make(guess, func(note string) { c.Console.Note("%s", note) })
	return c.Console.readLine(ctx, "› ", func(editor *xterm.Terminal) {
		above := func(text string) { _, _ = editor.Write([]byte(text + "\n")) } // a lost terminal ends the reading
		editor.History = typed
		editor.AutoCompleteCallback = func(line string, at int, key rune) (string, int, bool) {
			if key != '\t' {
				return "", 0, false
			}
			if line == "" {
				line = next.take()
				return line, len(line), true
			}
			head, choices := c.complete(ctx, line[:at])
			if len(choices) > 0 {
				above(strings.Join(choices, "  "))
			}
			return head + line[at:], len(head), true
		}
		if !sure && c.Aside != nil && c.last.run != "" && c.Model != config.Phrases {
			conversation, _ := c.conversation(ctx) // then the model has less to go on
			question := agent.Aside{Purpose: "suggest what to type next", Model: c.Model, System: suggester, Question: strings.Join(Transcript(conversation, 3).Lines, "\n")}
			c.asides.Go(func() {
				answer, _ := c.Aside(ctx, question, app.Start{Project: c.Project}) // the run records a failure
				next.make(strings.Trim(answer, "`\" \n"), above)
			})
		}
	})
}
