package coding

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/coding/changeset"
	"tandem/internal/coding/explore"
	"tandem/internal/fault"
	"tandem/internal/git"
)

// linesAroundAMatch is what grep shows unless it is told otherwise.
const linesAroundAMatch = 2

// plainTool defines a tool whose answer is a summary and, below it, text as it is.
func plainTool[A any](name, description string, do func(context.Context, A) (summary, text string, err error)) agent.Tool {
	return agent.Define(name, description, func(ctx context.Context, _ agent.Call, arguments A) (agent.Output, error) {
		summary, text, err := do(ctx, arguments)
		if errors.Is(err, changeset.Mismatch) {
			summary, text, _ = strings.Cut(fault.From(err).Message, "\n")
			return agent.Output{Summary: summary, Plain: text, Failed: true}, nil
		}
		return agent.Output{Summary: summary, Plain: text}, err
	})
}

func (s *session) lookingTools() []agent.Tool {
	return []agent.Tool{
		plainTool("list_files", "List the repository's files.", func(ctx context.Context, a struct {
			Path string `json:"path,omitempty" jsonschema:"A folder or a file; by default the whole repository."`
			Glob string `json:"glob,omitempty" jsonschema:"Such as *.py or src/**/*.go."`
		}) (string, string, error) {
			found, err := explore.List(ctx, s.draft, a.Path, a.Glob)
			return strings.TrimSpace(fmt.Sprintf("%d entries. %s", len(found.Lines), found.Note)), strings.Join(found.Lines, "\n"), err
		}),
		plainTool("read_file", "Read a file, or a range of its lines. Each line comes after its number and a tab.", func(ctx context.Context, a struct {
			Path string `json:"path"`
			Line int    `json:"line,omitempty" jsonschema:"The first line, counted from 1."`
			End  int    `json:"end,omitempty" jsonschema:"The last line."`
		}) (string, string, error) {
			page, err := explore.Read(ctx, s.draft, a.Path, a.Line, a.End)
			summary := fmt.Sprintf("%s, lines %d to %d of %d.", a.Path, page.First, page.Last, page.Lines)
			if page.Next > 0 {
				summary += fmt.Sprintf(" No more fits; go on at line %d.", page.Next)
			}
			return summary, page.Text, err
		}),
		plainTool("grep", "Find the lines that match a regular expression (RE2).", func(ctx context.Context, a struct {
			Pattern string `json:"pattern"`
			Path    string `json:"path,omitempty" jsonschema:"A folder or a file; by default the whole repository."`
			Glob    string `json:"glob,omitempty" jsonschema:"Such as *.py or src/**/*.go."`
			Context *int   `json:"context,omitempty" jsonschema:"Lines to show on each side; by default 2."`
		}) (string, string, error) {
			if a.Context == nil {
				a.Context = new(linesAroundAMatch)
			}
			found, err := explore.Grep(ctx, s.draft, a.Pattern, a.Path, a.Glob, *a.Context)
			return strings.TrimSpace(fmt.Sprintf("%d lines match. %s", found.Matches, found.Note)), strings.Join(found.Lines, "\n"), err
		}),
	}
}

// editingTools change only the draft.
func (s *session) editingTools() []agent.Tool {
	return []agent.Tool{
		plainTool("edit_file", "Replace the one place in a file that holds the old text. Give it exactly, without line numbers. An empty old text creates a file.",
			func(ctx context.Context, a struct {
				Path string  `json:"path"`
				Old  *string `json:"old"`
				New  *string `json:"new"`
			}) (string, string, error) {
				if a.Old == nil || a.New == nil {
					return "", "", agent.BadArguments.New("edit_file needs both old and new, though either may be empty")
				}
				line, err := s.draft.Edit(ctx, a.Path, *a.Old, *a.New)
				return fmt.Sprintf("Changed %s at line %d.%s", a.Path, line, s.flagged(ctx)), "", err
			}),
		plainTool("move_file", "Rename or move a file.", func(ctx context.Context, a struct {
			From string `json:"from"`
			To   string `json:"to"`
		}) (string, string, error) {
			err := s.draft.Move(ctx, a.From, a.To)
			return "Moved." + s.flagged(ctx), "", err
		}),
	}
}

// flagged warns a model of what its reviewer will be warned of.
func (s *session) flagged(ctx context.Context) string {
	if flags := s.flags(ctx); len(flags) > 0 {
		return " The change is flagged under article 3: " + strings.Join(flags, "; ")
	}
	return ""
}

func (s *session) commandTool() agent.Tool {
	const description = "Run a shell command at the top of a fresh copy of the repository with your changes. " +
		"It has no network and no .git, and whatever it writes is thrown away."
	return plainTool("run_command", description, func(ctx context.Context, a struct {
		Command string `json:"command"`
	}) (string, string, error) {
		if strings.TrimSpace(a.Command) == "" || strings.ContainsRune(a.Command, 0) {
			return "", "", agent.BadArguments.New("run_command needs a command")
		}
		return s.runCommand(ctx, a.Command)
	})
}

func (s *session) runCommand(ctx context.Context, command string) (summary, output string, err error) {
	var hidden []git.Edit
	for _, e := range s.draft.Tree.Entries {
		if changeset.Secret(e.Path) {
			hidden = append(hidden, git.Edit{Path: e.Path})
		}
	}
	w, err := s.engine.bench.OpenForModel(ctx, s.Name, s.draft.Tree.With(changeset.Edits(s.draft.Files())).With(hidden))
	if err != nil {
		return "", "", err
	}
	defer w.Close()
	if err := s.audit(command); err != nil {
		return "", "", err
	}
	if s.Checks.Setup != "" {
		setup, err := w.Run(ctx, s.Checks.Setup, io.Discard)
		if err != nil || !setup.Green() {
			return fmt.Sprintf("The command was not run: the set-up, `%s`, ended with status %d.", setup.Command, setup.Status), setup.Output, err
		}
	}
	v, err := w.Run(ctx, command, io.Discard)
	summary = fmt.Sprintf("It ended with status %d.", v.Status)
	if len(hidden) > 0 && !v.Green() {
		summary += " Key files and .env files are left out of this copy, though not of Tandem's own test run."
	}
	return summary, v.Output, err
}
