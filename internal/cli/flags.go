package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tandem/internal/agent"
	"tandem/internal/app"
	"tandem/internal/machine/history"
	"tandem/internal/userfile"
)

// moment is a flag that takes a time as people write it.
type moment struct {
	time.Time
	text string
}

func (m *moment) String() string { return m.text }

func (*moment) Type() string { return "time" }

func (m *moment) Set(text string) (err error) {
	m.text = text
	m.Time, err = history.ParseTime(text, time.Now())
	return err
}

func timeFlag(command *cobra.Command, name, initial, usage string) *moment {
	m := new(moment)
	if initial != "" {
		_ = m.Set(initial) // it is one of ours
	}
	command.Flags().Var(m, name, usage+`, such as 8h, "yesterday 14:00" or 2026-03-01`)
	return m
}

// startFlags adds the flags of a command that runs a plan, and returns how to start it once they are parsed.
func (in *invocation) startFlags(command *cobra.Command) func() app.Start {
	approve := command.Flags().Bool("approve", false, "I wrote or read this, and I approve it")
	detach := command.Flags().Bool("detach", false, "hand it to the server, and return at once")
	return func() app.Start { return app.Start{Approve: *approve, Detach: *detach, Project: in.project} }
}

const schemaUsage = "succeed only with a result that fits the JSON Schema in this `file`"

// request reads what a model is asked: the words of a command line, or with "-" standard input, and the file of --schema.
func (in *invocation) request(words []string, schemaFile string) (text string, schema map[string]any, err error) {
	if text = strings.Join(words, " "); text == "-" {
		text, err = userfile.ReadFrom(in.stdin, "standard input", 1)
	}
	if err == nil && schemaFile != "" {
		schema, err = agent.ReadSchema(schemaFile)
	}
	return text, schema, err
}
