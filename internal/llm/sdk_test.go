package llm_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"tandem/internal/llm"
	"tandem/internal/llm/llmtest"
	"tandem/internal/testenv"
)

// The stand-in could share a mistake with the providers' code. The SDKs cannot.
func TestRequestsFitTheTypesOfTheProvidersOwnSDKs(t *testing.T) {
	var lines, spoilt []string
	for _, s := range services {
		server := llmtest.StartFunc(t, func(llmtest.Request) llmtest.Step {
			return llmtest.Say("Reading.").AndCall("get", `{"a":1}`).After("Let me see.")
		})
		request := hello()
		step(t, s.at(server), &request)
		step(t, s.at(server), &request, plot(t))
		request.Messages = append(request.Messages, llm.Message{Role: llm.Assistant, Text: "By another model."}, llm.Message{Role: llm.User, Text: "Go on."})
		step(t, s.at(server), &request)
		s.model, request.ForceTool = strings.NewReplacer("5-5", "4-5", "5.5", "4.5").Replace(s.model), "get"
		step(t, s.at(server), &request)
		for _, r := range server.Requests() {
			lines = append(lines, fmt.Sprintf(`{"format": %q, "body": %s}`, r.Format, r.Body))
		}
		last := lines[len(lines)-1]
		spoilt = append(spoilt, strings.Replace(last, `"role":"user"`, `"role":"user","tone":1`, 1), strings.Replace(last, `"name":"get"`, `"name":5`, 1))
	}
	check := exec.CommandContext(t.Context(), testenv.Program(t, "python"), "testdata/sdk_types.py")
	check.Stdin = strings.NewReader(strings.Join(append(lines, spoilt...), "\n"))
	output, err := check.CombinedOutput()
	verdicts := strings.Split(strings.TrimSpace(string(output)), "\n")
	if err != nil || len(verdicts) != len(lines)+len(spoilt) {
		t.Fatalf("%v: %s", err, output)
	}
	for i, verdict := range verdicts {
		if (verdict == "fits") != (i < len(lines)) {
			t.Errorf("request %d of %d, after which they are spoilt: %s", i+1, len(lines), verdict)
		}
	}
}
