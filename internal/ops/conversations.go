package ops

import (
	"context"
	"strings"

	"tandem/internal/access"
	"tandem/internal/agent"
	"tandem/internal/agent/skills"
	"tandem/internal/app"
	"tandem/internal/gate"
	"tandem/internal/run"
)

// PostMessage starts a turn. An agent cannot put words into someone else's conversation.
var PostMessage = define(Info{At: "POST /api/v1/messages", ID: "post-message", Role: access.Agent, Tag: "conversations", Status: accepted,
	Says: "Send a message, and do not wait"},
	func(ctx context.Context, s Session, in Work[agent.Turn]) (run.Run, error) {
		spec, err := s.owned(run.Spec{}, in.Starting, in.Project)
		if err == nil {
			err = s.mayWriteIn(ctx, in.Body.Thread)
		}
		if err != nil {
			return run.Run{}, err
		}
		return s.Loop.Submit(ctx, in.Body, spec)
	})

func (s Session) mayWriteIn(ctx context.Context, thread string) error {
	if thread == "" || s.Role.Includes(access.Operator) {
		return nil
	}
	latest, err := run.List(s.DB.Read(ctx), run.Filter{Thread: thread, Limit: 1})
	if len(latest) > 0 && !strings.EqualFold(latest[0].Operator, s.By.Name) {
		return s.Need(access.Operator, "write in a conversation of "+latest[0].Operator)
	}
	return err
}

// Send starts a turn of a conversation.
func (s Service) Send(ctx context.Context, turn agent.Turn, how app.Start) (run.Run, error) {
	return PostMessage.Call(ctx, s, WorkOf(turn, how))
}

var listThreads = define(Info{At: "GET /api/v1/threads", ID: "list-threads", Role: access.Viewer, Tag: "conversations",
	Says: "List or search the conversations, latest first", Paged: true},
	func(ctx context.Context, s Session, filter agent.ThreadFilter) ([]agent.Thread, error) {
		return agent.Threads(s.DB.Read(ctx), filter)
	})

// Threads lists the latest conversations.
func (s Service) Threads(ctx context.Context) ([]agent.Thread, error) {
	return listThreads.Call(ctx, s, agent.ThreadFilter{Limit: 100})
}

// A Conversation is a thread's messages, oldest first, and what they have cost.
type Conversation struct {
	ID       string        `json:"id"`
	Messages []agent.Entry `json:"messages"`
	Spent    gate.Cost     `json:"spent"`
}

var getThread = define(Info{At: "GET /api/v1/threads/{id}", ID: "get-thread", Role: access.Viewer, Tag: "conversations", Says: "Read a conversation"},
	func(ctx context.Context, s Session, in ByID) (Conversation, error) {
		from := s.Read(ctx)
		messages, err := agent.Transcript(from, in.ID)
		if err != nil {
			return Conversation{}, err
		}
		if len(messages) == 0 {
			return Conversation{}, agent.NoThread.New("there is no conversation %.60q", in.ID)
		}
		spent, err := gate.Spent(from, in.ID)
		return Conversation{in.ID, messages, spent}, err
	})

// Thread reads a conversation.
func (s Service) Thread(ctx context.Context, id string) (Conversation, error) {
	return getThread.Call(ctx, s, ByID{id})
}

// Prompt says what every conversation starts with.
type Prompt struct {
	Bytes   int            `json:"bytes"`
	Sources []agent.Source `json:"sources"`
	Tools   []string       `json:"tools"`
	Skills  []skills.Skill `json:"skills"`
}

var getPrompt = define(Info{At: "GET /api/v1/prompt", ID: "get-prompt", Role: access.Viewer, Tag: "conversations",
	Says: "See what every conversation starts with"},
	func(_ context.Context, s Session, _ Nothing) (Prompt, error) {
		text, sources, err := s.Loop.Prompt("")
		prompt := Prompt{Bytes: len(text), Sources: sources}
		for _, tool := range s.Loop.Offered() {
			prompt.Tools = append(prompt.Tools, tool.Name)
		}
		for _, tool := range (agent.Brief{Tools: s.Loop.Offered()}).Listed() {
			prompt.Bytes += len(tool.Description) + len(tool.Schema)
		}
		if err == nil {
			prompt.Skills, err = s.Loop.Skills()
		}
		return prompt, err
	})

// Prompt says what every conversation starts with.
func (s Service) Prompt(ctx context.Context) (Prompt, error) {
	return getPrompt.Call(ctx, s, Nothing{})
}
