//go:build linux

package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"tandem/internal/cli"
)

// wordsOf splits examples as a shell does, in one shell.
func wordsOf(t *testing.T, lines []string) (all [][]string) {
	out, err := exec.Command("/bin/bash", "-euc", `tandem() { printf '%s\t' "$@"; echo; }; `+strings.Join(lines, "\n")).Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		all = append(all, strings.Split(strings.TrimSuffix(line, "\t\n"), "\t"))
	}
	equal(t, "the examples that the shell ran", len(all), len(lines))
	return all
}

func TestEveryCommandHasExamplesThatItAccepts(t *testing.T) {
	var lines, owners []string
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		if command.Example == "" {
			t.Errorf("`%s` has no example in internal/cli/examples.go", command.CommandPath())
		}
		for line := range strings.Lines(command.Example) {
			if line = strings.TrimSpace(line); line != "" {
				lines, owners = append(lines, line), append(owners, command.CommandPath())
			}
		}
		for _, below := range command.Commands() {
			visit(below)
		}
	}
	visit(cli.Commands())
	for i, words := range wordsOf(t, lines) {
		command, rest, err := cli.Commands().Find(words)
		if err == nil {
			err = command.ParseFlags(rest)
		}
		if err == nil {
			err = command.ValidateArgs(command.Flags().Args())
		}
		if err == nil {
			err = command.ValidateRequiredFlags()
		}
		if err != nil || command.HasSubCommands() || !strings.HasPrefix(command.CommandPath(), owners[i]) {
			t.Errorf("`%s`, an example of `%s`, leads to `%s`: %v", lines[i], owners[i], command.CommandPath(), err)
		}
	}
}

// What needs a model, an archiver, an index, a person's answer or an id is only parsed, above.
func TestTheFirstExamplesRunInTheDemo(t *testing.T) {
	t.Parallel()
	for name, paths := range map[string]string{
		"machine": "get,find,ask,threads,display,limits show,limits draft,plans check,procedures list,procedures show,procedures check,knobs list," +
			"snapshots save,snapshots list,snapshots diff,alarms,watches add,watches list,watches show,watches firings,watches remove,search,notes list,eval",
		"upkeep": "modules new,modules list,modules run,modules test,modules docs,modules deps,modules version,env check,stop,status,release,report," +
			"approvals list,audit list,audit verify,audit export,runs list,runs prune,jobs list,tasks list,tasks agents,doctor,errors list,errors explain," +
			"errors report,errors evolve,system,manual,tokens create,tokens list,tokens revoke,backup,init",
	} {
		t.Run(name, func(t *testing.T) {
			w := demo(t, "")
			var lines []string
			for path := range strings.SplitSeq(paths, ",") {
				command, _, err := cli.Commands().Find(strings.Fields(path))
				if err != nil {
					t.Fatal(err)
				}
				first, _, _ := strings.Cut(command.Example, "\n")
				lines = append(lines, first)
			}
			for _, words := range wordsOf(t, lines) {
				w.run(0, words...)
			}
			contains(t, w.run(0, "get", "--help"), "Examples:\n  tandem get SR")
		})
	}
}

func TestFlagValuesAreCompleted(t *testing.T) {
	w := demo(t, "")
	w.run(0, "ask", "tell me if SR-DI-DCCT-01:SIGNAL drops below 250")
	for line, want := range map[string]string{"tokens create x --role ": "viewer agent operator admin", "runs list --kind pl": "plan", "tasks list --state wa": "waiting",
		"audit export --format js": "jsonl json", "snapshots save x --format s": "sdds", "jobs run xtb --solvent wa": "water", "init --system t": "tango",
		"audit list --action watch.a": "watch.added", "changes --since y": "yesterday", "procedures run orbit_c": "orbit_correction"} {
		offered := strings.Fields(w.run(0, append([]string{"__completeNoDesc"}, strings.Split(line, " ")...)...))
		offered = slices.DeleteFunc(offered, func(word string) bool { return word[0] == ':' })
		equal(t, "what completes "+line, strings.Join(offered, " "), want)
	}
	contains(t, w.run(0, "__complete", "watches", "show", ""), "signal-below-250")
}

func TestQuestionsAboutTandemAreAnsweredWithNoModel(t *testing.T) {
	w := demo(t, "")
	w.run(0, "ask", "tell me if SR-DI-DCCT-01:SIGNAL drops below 250 for 5s")
	changing := w.start("ask", "set "+corrector+" to 0.4")
	w.run(0, "approvals", "approve", w.pending().ID)
	changing.exits(0)
	for question, answer := range map[string]string{"uptime": "has been up for", "list watches": "below 250", "what changed": corrector, "search for " + "HSTR": "run"} {
		contains(t, w.run(0, "ask", question), answer)
	}
}
