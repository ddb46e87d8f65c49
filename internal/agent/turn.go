package agent

import (
	"cmp"
	"context"
	"strings"

	"tandem/internal/agent/skills"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/llm"
	"tandem/internal/run"
	"tandem/internal/store"
)

// KindTurn is the kind of run that answers one message.
const KindTurn = "chat"

// MaxMessageBytes bounds what a person may send at once.
const MaxMessageBytes = 256 << 10

// A Turn is a person's message.
type Turn struct {
	Message string `json:"message"`
	Thread  string `json:"thread_id,omitempty"` // "" starts a conversation
	Model   string `json:"model,omitempty"`
	Skill   string `json:"skill,omitempty"` // whose instructions go with the message
	Tool    string `json:"tool,omitempty"`  // that the model must call first

	Schema map[string]any `json:"result_schema,omitempty" doc:"A JSON Schema. The turn succeeds only with a result that fits it."`
}

// Register makes turns, subagents and asides kinds of run.
func (l *Loop) Register() {
	l.Runs.Kinds[KindTurn] = run.Kind{Run: l.turn}
	l.Runs.Kinds[KindSubagent] = run.Kind{Run: l.subagent}
	l.Runs.Kinds[KindAside] = run.Kind{Run: l.aside}
	l.Runs.OnMove = append(l.Runs.OnMove, closeCalls)
}

// Submit queues a turn. spec says who asks, and how. A conversation has one open run at a time.
func (l *Loop) Submit(ctx context.Context, turn Turn, spec run.Spec) (r run.Run, err error) {
	switch {
	case strings.TrimSpace(turn.Message) == "":
		return r, fault.Usage.New("the message is empty")
	case len(turn.Message) > MaxMessageBytes:
		return r, fault.Usage.New("the message is longer than %d kB", MaxMessageBytes>>10).WithHint("Put long material in a context folder.")
	case len(turn.Thread) > 100:
		return r, fault.Usage.New("a conversation's id has at most 100 characters")
	}
	if _, err := l.Brief(turn); err != nil {
		return r, err
	}
	if _, err := l.opening(turn); err != nil {
		return r, err
	}
	spec.Kind, spec.Summary, spec.Input, spec.Thread = KindTurn, turn.Message, turn, cmp.Or(turn.Thread, store.NewID("t"))
	err = l.Runs.Sweep(ctx)
	if err != nil {
		return r, err
	}
	err = l.Runs.DB.Write(ctx, func(tx *store.Tx) error {
		earlier, err := run.List(tx, run.Filter{Thread: spec.Thread, Limit: 1})
		if err != nil {
			return err
		}
		open, err := run.List(tx, run.Filter{Thread: spec.Thread, Open: true})
		if err != nil {
			return err
		}
		if len(earlier) > 0 { // a conversation stays under the budgets and the tools that it began with
			top, err := run.Brief(tx, earlier[0].Root)
			if spec.Project, spec.AgentType = top.Project, top.AgentType; err != nil {
				return err
			}
		} else if _, err := run.Brief(tx, spec.Thread); err == nil { // a run's id names its own transcript, budget and work folder
			return fault.Usage.New("%s is a run, not a conversation", spec.Thread).WithHint("Give the run's thread_id, or none.")
		}
		var created bool
		switch r, created, err = l.Runs.Create(tx, spec); {
		case created && len(open) > 0:
			return ThreadBusy.New("conversation %s is still busy with run %s, which is %s", spec.Thread, open[0].ID, open[0].State)
		case created && spec.AgentType != "":
			return ThreadBusy.New("conversation %s belongs to a task", spec.Thread).WithHint("Start a new conversation, or a new task with that one as its context.")
		}
		return err
	})
	return r, err
}

// Brief is what a turn is answered with.
func (l *Loop) Brief(turn Turn) (Brief, error) {
	brief, err := l.BriefFor(config.AgentType{Model: turn.Model, Tools: names(l.Offered())})
	if brief.ForceTool = turn.Tool; err == nil && turn.Tool != "" {
		_, err = l.Pick([]string{turn.Tool})
	}
	if err == nil {
		err = brief.Expect(turn.Schema)
	}
	return brief, err
}

func (l *Loop) turn(ctx context.Context, a *run.Active) error {
	var turn Turn
	if err := a.Decode(&turn); err != nil {
		return err
	}
	brief, err := l.Brief(turn)
	var text string
	if err == nil {
		text, err = l.opening(turn)
	}
	if err == nil {
		err = l.open(a, brief.Asking(text), l.News != nil && !brief.Model.Free)
	}
	if err == nil {
		err = l.Converse(ctx, a, brief)
	}
	return err
}

// Skills returns the workspace's skills.
func (l *Loop) Skills() ([]skills.Skill, error) { return skills.Load(l.Config.Path("skills")) }

// opening is the person's message, with the instructions of any skill that they named.
func (l *Loop) opening(turn Turn) (string, error) {
	if turn.Skill == "" {
		return turn.Message, nil
	}
	all, err := l.Skills()
	if err != nil {
		return "", err
	}
	skill, err := skills.Find(all, turn.Skill)
	if err != nil {
		return "", err
	}
	text, err := skill.Text("")
	return turn.Message + "\n\n# Follow the skill " + skill.Name + "\n\n" + text, err
}

// open stores a run's first message, unless it has been stored already. A stop refuses it.
func (l *Loop) open(a *run.Active, text string, withNews bool) error {
	return a.Write(func(tx *store.Tx) error {
		entries, err := selectEntries(tx, `WHERE thread = $1 AND seq > `+sqlOthers("")+` LIMIT 1`, transcriptOf(a.Run), a.ID)
		if err != nil || len(entries) > 0 {
			return err
		}
		if err := l.Gate.Allows(tx, ""); err != nil {
			return err
		}
		var news string
		if withNews {
			if news, err = l.newsFor(tx, a.Thread); err != nil {
				return err
			}
		}
		return Append(tx, a.Run, llm.Message{Role: llm.User, Text: text + news})
	})
}

// newsFor is the news since a conversation's latest turn began.
func (l *Loop) newsFor(tx *store.Tx, thread string) (string, error) {
	opening, err := selectEntries(tx, `WHERE thread = $1 AND seq = (SELECT MIN(seq) FROM messages
		WHERE run = (SELECT run FROM messages WHERE thread = $1 ORDER BY seq DESC LIMIT 1))`, thread)
	if err != nil {
		return "", err
	}
	return l.News(tx, append(opening, Entry{})[0].Time)
}
