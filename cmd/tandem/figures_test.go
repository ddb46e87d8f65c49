//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"testing"

	"tandem/internal/llm/llmtest"
	"tandem/internal/run"
	"tandem/internal/testenv"
)

func executes(source string) llmtest.Step {
	arguments, _ := json.Marshal(map[string]string{"code": source})
	return llmtest.Call("execute_code", string(arguments))
}

func TestAModelSeesTheFiguresThatItsCodeShowsOrSaves(t *testing.T) {
	model := llmtest.Start(t, executes(`import matplotlib; matplotlib.use("Agg")
import matplotlib.pyplot as plt
plt.plot([1, 2]); plt.show()
plt.plot([2, 1]); plt.savefig("drawn.svg"); plt.show()
plt.plot([3, 1]); plt.savefig("large.png", dpi=400); plt.show()
open("own.svg", "w").write('<svg xmlns="http://www.w3.org/2000/svg"/>')
open("broken.png", "w").write("no")`), llmtest.Say("I see."), llmtest.Say("I do not."))
	w := demo(t, modelAt(model, "anthropic")+fmt.Sprintf("images = true\n[models.blind]\nmodel = \"b\"\nbase_url = %q\n[sandbox]\npython = %q\n", model.URL, testenv.Program(t, "python")))
	w.run(0, "ask", "plot")
	var shown []string
	for _, b := range ask[run.Run](w, 0, "runs", "show", w.latest().ID).Blocks {
		shown = append(shown, path.Base(b.Image.Path))
	}
	equal(t, "the figures", strings.Join(shown, " "), "broken.png drawn.svg.png figure-1.png large.png own.svg")
	equal(t, "the images that the model got", len(model.Await(2).Last().Images), 3)
	contains(t, model.Await(2).Last().Text, "broken.png.]")

	w.run(0, "ask", "-c", "--model", "blind", "and you?")
	if blind := model.Await(3); strings.Contains(blind.Body, "base64") || !strings.Contains(blind.Body, "figure-1.png.]") {
		t.Errorf("a model that takes no images got %.3000s", blind.Body)
	}
}

func TestAFailedScriptsOutputReachesTheModelItsPageAndItsFile(t *testing.T) {
	const source = "print('before')\n{}['beamCurrent']\n"
	model := llmtest.Start(t, executes(source), llmtest.Say("It failed."))
	w := demo(t, modelAt(model, "openai"))
	w.write("scripts/fails.py", source)
	w.run(1, "ask", "go")
	byModel := w.latest().ID
	w.run(1, "exec", "scripts/fails.py")
	for _, text := range []string{model.Await(2).Last().Text, w.run(0, "runs", "show", byModel), w.read("runs/" + byModel + "/output.txt"),
		w.run(0, "runs", "show", w.latest().ID), w.read("runs/" + w.latest().ID + "/output.txt")} {
		contains(t, text, "before", "Traceback", "KeyError: 'beamCurrent'")
	}
	told := model.Await(2).Last().Text
	equal(t, "the tracebacks that the model got", strings.Count(told, "Traceback"), 1)
	equal(t, "the exception, in the summary and as that traceback's end", strings.Count(told, "KeyError"), 2)
	contains(t, told, "That key is not there")
}
