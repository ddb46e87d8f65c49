package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"tandem/internal/chat"
	"tandem/internal/coding/backlog"
	"tandem/internal/fault"
	"tandem/internal/incident"
	"tandem/internal/manual"
)

// suggestFlag adds the nearest flag to the complaint about an unknown one.
func suggestFlag(command *cobra.Command, err error) error {
	typed, unknown := strings.CutPrefix(err.Error(), "unknown flag: ")
	if !unknown {
		return err
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	return fmt.Errorf("%w%s", err, fault.DidYouMean(typed, names))
}

// addCompletions has each command's arguments completed by what its usage line calls them.
func (in *invocation) addCompletions(command *cobra.Command) {
	completeValue := func(flag *pflag.Flag) {
		if noun := flagNoun(command, flag.Name, flag.Value.Type()); noun != "" {
			_ = command.RegisterFlagCompletionFunc(flag.Name, func(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
				return in.complete(command.Context(), noun, typed)
			}) // a flag that has a completion of its own keeps it
		}
	}
	command.Flags().VisitAll(completeValue)
	if !command.HasParent() {
		command.PersistentFlags().VisitAll(completeValue)
	}
	if command.ValidArgs == nil && !command.HasSubCommands() {
		command.ValidArgsFunction = func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			return in.complete(command.Context(), nounOf(command, len(args)), typed)
		}
	}
	for _, below := range command.Commands() {
		in.addCompletions(below)
	}
}

// nounOf is what a command's usage line calls its nth argument, or "" if it takes no more.
func nounOf(command *cobra.Command, n int) string {
	words := strings.Fields(command.Use)[1:]
	if len(words) == 0 || n >= len(words) && !strings.Contains(words[len(words)-1], "...") {
		return ""
	}
	word := words[min(n, len(words)-1)]
	if word == "|" { // FILE | --at TIME [CHANNEL...]
		word = words[len(words)-1]
	}
	noun := strings.Trim(word, "[].")
	meant := map[string]string{"approvals ID": "APPROVAL", "modules NAME": "MODULE", "tandem NAME": "DISPLAY", "runs NAME": "TEXT",
		"watches NAME": "WATCH", "knobs NAME": "KNOB"}
	return cmp.Or(meant[command.Parent().Name()+" "+noun], noun)
}

func (in *invocation) complete(ctx context.Context, noun, typed string) ([]string, cobra.ShellCompDirective) {
	if strings.HasPrefix(noun, "FILE") || noun == "DIR" || noun == "" && typed != "" && strings.ContainsAny(typed, "./") {
		if noun != "FILE.py" || typed != "" {
			return nil, cobra.ShellCompDirectiveDefault
		}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	found, directive := in.localNouns(ctx, noun), cobra.ShellCompDirectiveNoFileComp
	if slices.Contains(chat.Nouns, noun) {
		if service, err := in.connect(ctx); err == nil { // a shell has no place for a complaint
			found = chat.Candidates(ctx, service, noun, typed)
		}
	}
	if slices.Contains(recordedNouns, noun) {
		if service, err := in.connect(ctx); err == nil {
			found = recorded(ctx, service, noun)
		}
	}
	found = slices.DeleteFunc(found, func(c chat.Candidate) bool { return !c.Fits(typed) })
	var offered []string
	for _, c := range found {
		if offered = append(offered, cobra.CompletionWithDesc(c.Word, c.Note())); c.Partial {
			directive |= cobra.ShellCompDirectiveNoSpace
		}
	}
	if len(offered) == 0 && (noun == "FILE.py" || noun == "NAME_OR_FILE") {
		directive = cobra.ShellCompDirectiveDefault
	}
	return offered, directive
}

// localNouns lists what only this binary, or a workspace of this host, knows.
func (in *invocation) localNouns(ctx context.Context, noun string) (found []chat.Candidate) {
	add := func(word, about string) { found = append(found, chat.Candidate{Word: word, About: about}) }
	for _, word := range choices(noun) {
		add(word, "")
	}
	switch noun {
	case "PAGE|WORDS":
		for _, page := range manual.Pages() {
			add(page, "")
		}
	case "CODE|PATTERN":
		for _, code := range fault.Codes() {
			add(code.Name, "")
		}
	}
	if !slices.Contains([]string{"FILE.py", "MODULE", "DISPLAY", "PATTERN", "TASK"}, noun) {
		return found
	}
	workspace, err := in.openHere()
	if err != nil {
		return nil
	}
	switch noun {
	case "FILE.py":
		for _, name := range workspace.ScriptNames() {
			add(relative(workspace.Config.Path("scripts/"+name)), "")
		}
	case "MODULE":
		for _, module := range workspace.Modules.List() {
			add(module.Name, module.Description)
		}
	case "DISPLAY":
		for name, display := range workspace.Config.Displays {
			add(name, display.Description)
		}
	case "PATTERN":
		patterns, _ := incident.Patterns(workspace.DB.Read(ctx), time.Now().Add(-incident.Kept), time.Now())
		for _, p := range patterns {
			add(p.ID, p.Latest.Message)
		}
	case "TASK":
		if list, err := backlog.Load(workspace.Coding.Backlog()); err == nil {
			for _, task := range list.Tasks {
				add(task.ID, task.Title)
			}
		}
	}
	return found
}

// relative shortens a path to one from the working directory, if it can.
func relative(path string) string {
	here, _ := os.Getwd() // then no path is relative to it
	if short, err := filepath.Rel(here, path); err == nil {
		return short
	}
	return path
}
