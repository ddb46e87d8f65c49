package chat

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/llm/phrases"
	"tandem/internal/machine/channel"
	"tandem/internal/manual"
)

// A topic's examples are fixed phrases, so they work with any model and with none.
// {channel} stands for a setting of this workspace, and {value} for its present value.
type topic struct {
	name, text string
	examples   []string
}

func topics() []topic {
	return []topic{
		{"read", "Reading gets a channel's present value, units and alarm. A pattern with * reads many.", []string{"read {channel}"}},
		{"find", "Search the catalog in plain words. Tab completes a channel's name.", []string{"find beam current", "find horizontal correctors"}},
		{"set", "A write is checked against the limits, shown, and made once you approve it.", []string{"what are the limits of {channel}", "set {channel} to {value}"}},
		{"scan", "A scan or sweep steps a channel, reads others at each point, and goes back. Esc cancels it.", []string{"scan {channel} from {value} to {near} in 3 steps dwell 0.1 reading {channel}"}},
		{"undo", "Undo plans the way back from a run, after a crash too, and asks like any other write.", []string{"show the latest runs", "undo"}},
		{"changes", "The settings that differ from an earlier time, and the hand-over report of what Tandem wrote.", []string{"what changed in the last hour", "who changed what today"}},
		{"status", "Stops, locks, budgets and pending approvals. /stop or Ctrl-X is the emergency stop.", []string{"status", "what is waiting for approval"}},
		{"logs", "Search the facility's logs for alarms, warnings and words.", []string{"log errors since 2h", "log since 1d containing trip"}},
		{"errors", "Tandem remembers its own errors and failures. `tandem doctor` looks for their causes.", []string{"what went wrong today"}},
		{"system", "The computer that Tandem runs on: cpu, memory, disk, processes, network and health.", []string{"how full is the disk", "what is using the cpu", "is tandem healthy"}},
	}
}

func topicNames() (names []string) {
	for _, t := range topics() {
		names = append(names, t.name)
	}
	return names
}

func (c *Chat) help(ctx context.Context, words string) error {
	if words != "" {
		return c.helpOn(ctx, strings.ToLower(words))
	}
	var rows [][]string
	for _, known := range commands() {
		rows = append(rows, []string{strings.TrimSpace(known.name + " " + known.argument), known.help})
	}
	blocks := []block.Block{block.OfTable("", []string{"command", "does"}, rows),
		block.OfLines("", "Topics: "+strings.Join(topicNames(), ", ")+".", "While a plan runs: "+keyHelp+".")}
	if c.Model == config.Phrases {
		blocks = append(blocks, block.Block{Type: "text", Text: phrases.Help})
	}
	c.Console.Show(blocks...)
	return nil
}

// helpOn shows the topic of that name or else those that hold every word, and where the manual says more.
func (c *Chat) helpOn(ctx context.Context, words string) error {
	fits := func(name, text string) bool {
		if slices.Contains(topicNames(), words) {
			return name == words
		}
		return !slices.ContainsFunc(strings.Fields(words), func(word string) bool { return !strings.Contains(strings.ToLower(name+" "+text), word) })
	}
	var blocks []block.Block
	var examples []string
	for _, known := range commands() {
		if fits(known.name, known.help) {
			blocks = append(blocks, block.OfLines(strings.TrimSpace(known.name+" "+known.argument), known.help+"."))
		}
	}
	for _, t := range topics() {
		if fits(t.name, t.text) {
			b := block.OfLines(t.name, t.text)
			for _, example := range t.examples {
				examples = append(examples, c.fillIn(ctx, example))
				b.Lines = append(b.Lines, fmt.Sprintf("  %d. %s", len(examples), examples[len(examples)-1]))
			}
			blocks = append(blocks, b)
		}
	}
	if c.examples = examples; len(examples) > 0 {
		blocks = append(blocks, block.OfLines("", "/try N puts an example at the prompt, and Enter runs it."))
	}
	if sections := manual.Search(words, 4); len(sections) > 0 {
		blocks = append(blocks, manual.Table("In the manual", sections))
	}
	if len(blocks) == 0 {
		return fault.Usage.New("there is no help on %.100q%s", words, fault.DidYouMean(words, topicNames())).WithHint("/help lists the topics.")
	}
	c.Console.Show(blocks...)
	return nil
}

// fillIn makes an example fit this workspace, with a step of a hundredth of the setting's range.
func (c *Chat) fillIn(ctx context.Context, example string) string {
	if !strings.Contains(example, "{") {
		return example
	}
	name, value, near := "CHANNEL", "VALUE", "VALUE"
	writable, _ := c.Service.Writable(ctx, nil) // without one, the example keeps its placeholders
	for _, candidate := range writable[:min(5, len(writable))] {
		readings, _ := c.Service.Get(ctx, []string{candidate})
		rule, _ := c.Service.Limits(ctx, candidate)
		if len(readings) != 1 || rule.Min == nil || rule.Max == nil || readings[0].Setpoint().Kind != channel.KindNumber {
			continue
		}
		now, _ := strconv.ParseFloat(readings[0].Setpoint().String(), 64) // it is a number
		step := (*rule.Max - *rule.Min) / 100
		if now+2*step > *rule.Max {
			step = -step
		}
		name, value, near = candidate, readings[0].Setpoint().String(), strconv.FormatFloat(now+step, 'g', 6, 64)
		break
	}
	return strings.NewReplacer("{channel}", name, "{value}", value, "{near}", near).Replace(example)
}

// try types an example for the person, who can change it before it is sent. A pipe sends it at once.
func (c *Chat) try(ctx context.Context, argument string) error {
	n, _ := strconv.Atoi(cmp.Or(argument, "1"))
	if n < 1 || n > len(c.examples) {
		return fault.Usage.New("there is no example %.20q", argument).WithHint("/help TOPIC numbers its examples.")
	}
	if !c.Console.Interactive() {
		return c.send(ctx, c.examples[n-1], "")
	}
	c.Console.typeAhead = strings.Join(strings.Fields(block.Plain(c.examples[n-1])), " ")
	return nil
}
