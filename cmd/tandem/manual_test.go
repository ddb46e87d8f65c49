//go:build unix

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tandem/internal/config"
	"tandem/internal/machine/limits"
	"tandem/internal/testenv"
	"tandem/internal/testenv/ioc"
)

func inRepository(t *testing.T, name string) string { return fileText(t, testenv.Root(), name) }

func fenced(text, language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// shell is the workspace with another program in place of tandem, which finds tandem on its PATH.
func (w *workspace) shell(program string) *workspace {
	self, _ := os.Executable()
	bin := w.t.TempDir()
	if err := os.Symlink(self, filepath.Join(bin, "tandem")); err != nil {
		w.t.Fatal(err)
	}
	other := w.with("PATH="+bin+":"+filepath.Dir(testenv.Program(w.t, "xtb"))+":"+os.Getenv("PATH"), "HOME="+w.t.TempDir())
	other.program = program
	return other
}

// follow types commands of the manual into bash. Each must succeed, and print what its "# shows:" comment says.
func follow(w *workspace, commands string) *process {
	script := regexp.MustCompile(`(?m)^(.*?) +# shows: (.*)$`).ReplaceAllString(commands, `shown=$({ $1; } 2>&1) || { echo "$$shown"; false; }; grep -F -- '$2' <<<"$$shown" || { echo "$$shown"; false; }`)
	return w.shell("/bin/bash").terminal("-euxc", script)
}

func TestTheFirstTenMinutesLeadToAScanOnAnIOC(t *testing.T) {
	t.Parallel()
	db := inRepository(t, "examples/corrector.db")
	machine := ioc.Start(t, db)
	w := newWorkspace(t, map[string]string{"examples/corrector.db": db}, machine.Env()...)
	blocks := fenced(inRepository(t, "docs/start.md"), "sh")
	contains(t, blocks[0], "go install ./cmd/tandem") // the test binary stands for what that builds
	user := follow(w, strings.Join(blocks[1:], "")+"cat runs/*/scan-1.csv\n")
	user.expect("tandem ask scan").expect("Approve?").press("y\r").expect("+ cat runs").expect("-1,-0.4").expect("1,0.4").exits(0)
	equal(t, "the corrector", machine.Get("LAB:COR:SETI"), "0")
}

func TestTheManualsCommandsRun(t *testing.T) {
	// What needs an archiver, a package index, a server, another tool's file or an id has a test of its own.
	elsewhere := regexp.MustCompile(`(?m)^.*(--at|limits import|security (scan|repair)|modules deps|fit\.py|water\.xyz|set\.sdf|run cj).*\n`)
	for _, page := range []string{"troubleshooting", "system", "snapshots", "modules"} {
		t.Run(page, func(t *testing.T) {
			commands := elsewhere.ReplaceAllString(strings.Join(fenced(inRepository(t, "docs/"+page+".md"), "sh"), ""), "")
			contains(t, commands, "tandem ")
			follow(demo(t, ""), commands).exits(0)
		})
	}
}

func eachPage(t *testing.T, visit func(name, text string)) {
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/reference/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(testenv.Root(), pattern))
		if len(paths) == 0 {
			t.Fatalf("no page matches %s", pattern)
		}
		for _, path := range paths {
			name, _ := filepath.Rel(testenv.Root(), path)
			visit(name, inRepository(t, name))
		}
	}
}

// The reference of errors is among the pages, so this covers every code's hint.
func TestEveryCommandAndFlagThatTheManualNamesExists(t *testing.T) {
	mention, word, seen := regexp.MustCompile("(?m)(?:^|`)tandem ([^`#|>\n]+)"), regexp.MustCompile(`^[a-z]+$`), 0
	root := commandTree()
	eachPage(t, func(name, text string) {
		for _, match := range mention.FindAllStringSubmatch(text, -1) {
			line, _, _ := strings.Cut(match[1], " -- ")
			words := strings.Fields(strings.NewReplacer("[", "", "]", "", `\`, "").Replace(line))
			command, rest, _ := root.Find(words)
			if seen++; command.HasSubCommands() && len(rest) > 0 && word.MatchString(rest[0]) {
				t.Errorf("%s: `%s` has no command %s", name, command.CommandPath(), rest[0])
			}
			for _, flag := range rest {
				if flag, is := strings.CutPrefix(flag, "--"); is && flag != "help" && flag != "" && command.Flag(flag) == nil {
					t.Errorf("%s: `%s` has no flag --%s", name, command.CommandPath(), flag)
				}
			}
		}
	})
	if seen < 100 {
		t.Errorf("only %d commands were found", seen)
	}
}

func TestTheManualsSettingsAreAccepted(t *testing.T) {
	eachPage(t, func(name, text string) {
		for _, settings := range fenced(text, "toml") {
			_, err := config.Parse(settings)
			otherFile := strings.Contains(settings, "[project]") || name == "docs/catalog.md" && !strings.HasPrefix(settings, "[") // a module's, or the vocabulary
			if _, notLimits := limits.Parse(settings, "epics"); err != nil && notLimits != nil && !otherFile {
				t.Errorf("%s: %v\n%s", name, err, settings)
			}
		}
	})
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	link, punctuation := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)|(?:^|[ (])(docs/[\w/]+\.md)`), regexp.MustCompile(`[^\w\n# -]`)
	eachPage(t, func(name, text string) {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target := match[3]
			if target == "" && match[1] == "" {
				target = name
			} else if target == "" {
				target = filepath.Join(filepath.Dir(name), match[1])
			}
			if _, err := os.Stat(filepath.Join(testenv.Root(), target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, target)
			} else if match[2] != "" && !strings.Contains(strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(inRepository(t, target)), ""), " ", "-"), "#-"+match[2]+"\n") {
				t.Errorf("%s links to %s#%s, which is no heading", name, target, match[2])
			}
		}
	})
}
