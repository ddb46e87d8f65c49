package chat

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/llm"
	"tandem/internal/ops"
	"tandem/internal/run"
)

type command struct {
	name, argument, help string
	do                   func(c *Chat, ctx context.Context, argument string) error
}

func commands() []command {
	return []command{
		{"/help", "[TOPIC|WORDS]", "Show this, or search the topics and the manual", (*Chat).help},
		{"/try", "[N]", "Put an example from /help at the prompt", (*Chat).try},
		{"/provider", "[NAME]", "List the models, or switch to one", (*Chat).provider},
		{"/context", "", "Show what is in the prompt, and the tokens used", (*Chat).showContext},
		{"/history", "[N]", "Count the messages, and show the last N turns", (*Chat).showHistory},
		{"/skill", "[NAME [TEXT]]", "List the skills, or have the model follow one", (*Chat).skill},
		{"/operator", "[NAME]", "Show or change who is at the console", (*Chat).operator},
		{"/stop", "[REASON]", "Latch the emergency stop", (*Chat).stop},
		{"/clear", "", "Start a new conversation", (*Chat).clear},
		{"/quit", "", "Leave", func(*Chat, context.Context, string) error { return io.EOF }},
	}
}

func commandNames() (names []string) {
	for _, known := range commands() {
		names = append(names, known.name)
	}
	return names
}

func (c *Chat) command(ctx context.Context, line string) error {
	name, argument, _ := strings.Cut(line, " ")
	if name = strings.ToLower(name); name == "/exit" {
		name = "/quit"
	}
	if i := slices.Index(commandNames(), name); i >= 0 {
		return commands()[i].do(c, ctx, strings.TrimSpace(argument))
	}
	return fault.Usage.New("there is no command %s%s", name, fault.DidYouMean(name, commandNames())).WithHint("/help lists them.")
}

func (c *Chat) useModel(name string) error {
	var names []string
	for _, model := range c.status.Models {
		names = append(names, model.Name)
	}
	if !slices.Contains(names, name) {
		return app.NoModel.New("there is no model %q%s", name, fault.DidYouMean(name, names))
	}
	c.Model = name
	return nil
}

func (c *Chat) provider(_ context.Context, name string) error {
	if err := c.useModel(cmp.Or(name, c.Model)); err != nil {
		return err
	}
	var rows [][]string
	for _, model := range c.status.Models {
		rows = append(rows, []string{model.Name, model.Provider, model.Model, map[bool]string{true: "in use"}[model.Name == c.Model]})
	}
	c.Console.Show(block.OfTable("", []string{"name", "provider", "model", ""}, rows))
	return nil
}

func (c *Chat) conversation(ctx context.Context) (ops.Conversation, error) {
	if c.Thread == "" {
		return ops.Conversation{}, nil
	}
	return c.Service.Thread(ctx, c.Thread)
}

func (c *Chat) showContext(ctx context.Context, _ string) error {
	prompt, err := c.Service.Prompt(ctx)
	if err != nil {
		return err
	}
	conversation, err := c.conversation(ctx)
	if err != nil {
		return err
	}
	rows := [][]string{{"model", c.Model}, {"tools", strings.Join(prompt.Tools, ", ")}, {"prompt", fmt.Sprintf("%d bytes, with the tools", prompt.Bytes)}}
	for _, source := range prompt.Sources {
		rows = append(rows, []string{"loaded", fmt.Sprintf("%s, %d bytes", source.Path, source.Bytes)})
	}
	rows = append(rows, []string{"messages", strconv.Itoa(len(conversation.Messages))}, []string{"used", conversation.Spent.String()})
	c.Console.Show(block.OfTable("", []string{"context", ""}, rows))
	return nil
}

func (c *Chat) showHistory(ctx context.Context, argument string) error {
	turns, err := strconv.Atoi(cmp.Or(argument, "3"))
	if err != nil || turns < 1 {
		return fault.Usage.New("%q is not a number of turns", argument).WithHint("Try /history 5.")
	}
	conversation, err := c.conversation(ctx)
	if err != nil {
		return err
	}
	c.Console.Show(Transcript(conversation, turns))
	return nil
}

// Transcript lays out the last turns of a conversation, a line for each message.
func Transcript(conversation ops.Conversation, turns int) block.Block {
	var lines []string
	results := map[int]agent.Given{}
	for _, given := range agent.Results(conversation.Messages) {
		results[given.Entry] = given
	}
	for i, e := range slices.Backward(conversation.Messages) {
		if turns == 0 {
			break
		}
		if result := results[i].Result; result != nil {
			lines = append(lines, "    result: "+string(result))
		}
		for _, call := range slices.Backward(e.Calls) {
			lines = append(lines, "  • "+call.Name)
		}
		if e.Role == llm.User {
			lines, turns = append(lines, "› "+run.Headline(e.Text)), turns-1
		} else if e.Role == llm.Assistant && e.Text != "" {
			lines = append(lines, "  "+run.Headline(e.Text))
		}
	}
	slices.Reverse(lines)
	return block.OfLines(strings.TrimSpace(fmt.Sprintf("%d messages in conversation %s", len(conversation.Messages), conversation.ID)), lines...)
}

func (c *Chat) skill(ctx context.Context, argument string) error {
	if name, text, _ := strings.Cut(argument, " "); name != "" {
		return c.send(ctx, cmp.Or(strings.TrimSpace(text), "Use the skill "+name+"."), name)
	}
	prompt, err := c.Service.Prompt(ctx)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, skill := range prompt.Skills {
		rows = append(rows, []string{skill.Name, skill.Description})
	}
	c.Console.Show(block.OfTable("", []string{"skill", "when to use it"}, rows))
	return nil
}

func (c *Chat) operator(_ context.Context, name string) error {
	if name != "" && c.As == nil {
		return fault.Usage.New("your token says that you are %s", c.status.Operator).WithHint("Start Tandem with the other person's own token.")
	} else if name != "" {
		c.Service, c.status.Operator = c.As(name), name
	}
	c.Console.Say("The operator is %s.", c.status.Operator)
	return nil
}

func (c *Chat) stop(ctx context.Context, reason string) error {
	report, err := c.Service.Stop(ctx, reason)
	if err != nil {
		return err
	}
	c.Console.Say("The emergency stop is on. `tandem release` lifts it.")
	for _, motion := range report.Motions {
		c.Console.Say("%s", motion.Text)
	}
	return report.Err()
}

func (c *Chat) clear(context.Context, string) error {
	c.Thread = ""
	c.Console.Say("This is a new conversation.")
	return nil
}

// GivenBlocks is every block that the model of a conversation has given.
func GivenBlocks(conversation ops.Conversation) (blocks []block.Block) {
	for _, given := range agent.Results(conversation.Messages) {
		blocks = append(blocks, given.Blocks...)
	}
	return blocks
}
