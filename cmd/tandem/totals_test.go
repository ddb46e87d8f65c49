//go:build linux

package main

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tandem/internal/llm/llmtest"
	"tandem/internal/run"
)

func TestASandboxsMemoryAndFilesAreBoundedInTotal(t *testing.T) {
	eachSandbox(t, "memory_mb = 150\ndisk_mb = 20\nfile_mb = 8\ntimeout = \"50s\"\n", func(t *testing.T, w *workspace) {
		w.write("take.py", `
import os, signal, sys, tempfile
what, MB = sys.argv[1], 1 << 20
if what == "memory":  # three orphans, each within the limit, that leave the group where they can
    for _ in range(3):
        if os.fork() == 0:
            if os.fork(): os._exit(0)
            try: os.setsid()
            except OSError: pass
            held = b"x" * (70 * MB)
            break
if what == "shared":  # four processes that hold the same pages
    held = b"x" * (70 * MB)
    for _ in range(3):
        if os.fork() == 0: signal.pause()
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    signal.setitimer(signal.ITIMER_REAL, 0.3)
if what == "unnamed":
    files = [tempfile.TemporaryFile() for _ in range(5)]
    for f in files: f.write(bytes(6 * MB)); f.flush()
if what in ("files", "quick"):
    for i in range(5):
        with open(f"{i}.bin", "wb") as f: os.posix_fallocate(f.fileno(), 0, 6 * MB)
    if what == "quick": os._exit(0)
signal.pause()
`)
		contains(t, ask[run.Run](w, 1, "exec", "take.py", "memory").Error.Message, "together held more than memory_mb")
		w.run(0, "exec", "take.py", "shared")
		for _, what := range []string{"files", "quick", "unnamed"} {
			r := ask[run.Run](w, 1, "exec", "take.py", what)
			contains(t, r.Error.Message, "together took more than disk_mb")
			equal(t, "the artifacts of "+what, len(r.Artifacts), 2)
		}
	})
}

func executing(source string) llmtest.Step {
	arguments, _ := json.Marshal(map[string]string{"code": source})
	return llmtest.Call("execute_code", string(arguments))
}

func TestAConversationsFileIsKeptOnceAndChangingItLeavesTheEarlierArtifact(t *testing.T) {
	model := llmtest.Start(t, executing("import os; os.mkdir('sub'); open('sub/a.txt', 'w').write('one'); open('b.txt', 'w').write('same')"),
		executing("open('sub/a.txt', 'a').write(' two')"),
		executing("open('big.bin', 'wb').write(bytes(3 << 20))"),
		executing("import os; print(open('sub/a.txt').read(), open('b.txt').read(), os.path.exists('big.bin'))"), llmtest.Say("Done."))
	w := demo(t, modelAt(model, "openai")+"[sandbox]\npython = \"/usr/bin/python3\"\ndisk_mb = 2\n")
	w.run(0, "ask", "go")
	contains(t, model.Requests()[4].Last().Text, "one two same False")
	runs := ask[[]run.Run](w, 0, "runs", "list", "--kind", "execute")
	equal(t, "the first artifact", w.read("runs/"+runs[3].ID+"/sub-a.txt"), "one")
	equal(t, "the second", w.read("runs/"+runs[2].ID+"/sub-a.txt"), "one two")
	equal(t, "the artifacts of code that only read", len(runs[0].Artifacts), 2)

	var inWork []string
	err := filepath.WalkDir(filepath.Join(w.dir, "work"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".txt") {
			equal(t, "the type of "+path, entry.Type(), os.ModeSymlink)
			inWork = append(inWork, fileText(t, path))
		}
		return err
	})
	equal(t, "the error", err, nil)
	equal(t, "what the links lead to", strings.Join(inWork, ", "), "same, one two")
}

func TestAFolderThatCannotBeListedIsNotTakenForAnEmptyOne(t *testing.T) {
	w := demo(t, "[logs.rf]\npath = \"logs/*/rf.log\"\n[sandbox]\npython = \"/usr/bin/python3\"\n")
	for _, name := range []string{"logs/open/rf.log", "logs/shut/rf.log", "modules/m/main.py", "skills/s/SKILL.md", "scripts/shut/fit.py"} {
		w.write(name, "2026-01-01 00:00:00 trip\n")
	}
	if os.Getuid() == 0 {
		w.becomes(65534)
	}
	for _, folder := range []string{"logs/shut", "modules", "skills", "scripts/shut"} {
		equal(t, "the error", os.Chmod(filepath.Join(w.dir, folder), 0), nil)
		t.Cleanup(func() { _ = os.Chmod(filepath.Join(w.dir, folder), 0o755) })
	}
	said := func(args ...string) string {
		p := w.start(args...)
		<-p.done
		return p.out.String() + p.log.String()
	}
	contains(t, said("modules", "list"), "modules/ cannot be listed")
	contains(t, said("doctor", "config"), "skills/ cannot be listed", "not all could be checked")
	equal(t, "the error", os.Chmod(filepath.Join(w.dir, "skills"), 0o755), nil)
	equal(t, "the error", os.Chmod(filepath.Join(w.dir, "modules"), 0o755), nil)
	equal(t, "the error", os.RemoveAll(filepath.Join(w.dir, "skills")), nil)
	contains(t, said("doctor", "sandbox"), "scripts/shut", "permission denied")
	model := llmtest.Start(t, llmtest.Call("read_log", `{"source": "rf"}`), llmtest.Say("Done."))
	w.write("tandem.toml", modelAt(model, "openai")+"[logs.rf]\npath = \"logs/*/rf.log\"\n")
	w.run(0, "ask", "go")
	contains(t, model.Requests()[1].Last().Text, "not every folder", "shut: permission denied")
}
