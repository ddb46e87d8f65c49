package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/memory"
	"tandem/internal/ops"
)

func (in *invocation) searchCommand() *cobra.Command {
	var q memory.Query
	command := in.command("search WORDS...", "Search documents, the logbook, notes and past runs", cobra.MinimumNArgs(1),
		func(ctx context.Context, service ops.Service, args []string) error {
			q.Text, q.Project = strings.Join(args, " "), in.project
			found, err := ops.Search.Call(ctx, service, q)
			if err != nil {
				return err
			}
			if in.json && len(found.Warnings) > 0 { // the list has no place for these
				in.console.Show(lines(found.Warnings...))
			}
			return in.show(found.Hits, found.Blocks()...)
		})
	command.Flags().StringVar(&q.Kind, "kind", "", "only one of document, logbook, note and run")
	command.Flags().IntVar(&q.Limit, "limit", 10, "the most to list")
	command.Flags().IntVar(&q.Offset, "offset", 0, "pass over this many of the best")
	return command
}

func (in *invocation) tagRun() *cobra.Command {
	var remove bool
	command := in.command("tag RUN TAG...", "Tag a run, so that it is easy to find again", cobra.MinimumNArgs(2), func(ctx context.Context, service ops.Service, args []string) error {
		change := memory.Tagging{Add: args[1:]}
		if remove {
			change = memory.Tagging{Remove: args[1:]}
		}
		r, err := ops.TagRun.Call(ctx, service, ops.Tagging{ID: args[0], Body: change})
		if err != nil {
			return err
		}
		return in.show(r, lines("The tags of run "+r.ID+": "+cmp.Or(strings.Join(r.Tags, ", "), "none")+"."))
	})
	command.Flags().BoolVar(&remove, "remove", false, "take these tags off")
	return command
}

func (in *invocation) compareRuns() *cobra.Command {
	return in.command("compare RUN OTHER", "List how two runs differ", cobra.ExactArgs(2), func(ctx context.Context, service ops.Service, args []string) error {
		compared, err := ops.CompareRuns.Call(ctx, service, ops.TwoRuns{ID: args[0], With: args[1]})
		if err != nil {
			return err
		}
		return in.show(compared, compared.Blocks()...)
	})
}

func (in *invocation) notesCommand() *cobra.Command {
	list := in.command("list", "List the notes, newest first", cobra.NoArgs, func(ctx context.Context, service ops.Service, _ []string) error {
		notes, err := ops.ListNotes.Call(ctx, service, ops.Nothing{})
		if err != nil {
			return err
		}
		var blocks []block.Block
		for _, n := range notes {
			about := "Note " + n.ID + ", approved by " + n.ApprovedBy + " at " + n.Time.Local().Format(time.DateTime) + "."
			blocks = append(blocks, block.OfLines(n.Title, append(strings.Split(n.Text, "\n"), about)...))
		}
		if len(notes) == 0 {
			blocks = append(blocks, lines("There is no note."))
		}
		return in.show(notes, blocks...)
	})
	var how func() app.Start
	add := in.command("add TITLE TEXT", "Keep a note, after approval; a TEXT of - is read from standard input", cobra.MinimumNArgs(2),
		func(ctx context.Context, service ops.Service, args []string) error {
			text, _, err := in.request(args[1:], "")
			if err != nil {
				return err
			}
			r, err := service.ProposeNote(ctx, memory.Draft{Title: args[0], Text: text}, how())
			return in.watch(ctx, service, how(), r, err)
		})
	how = in.startFlags(add)
	return group("notes", "Keep what was learned, for later searches", list, add, in.starter("remove NOTE", "Remove a note, after approval", ops.Service.RemoveNote))
}
