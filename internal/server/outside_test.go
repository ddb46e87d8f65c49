package server

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"tandem/internal/access"
	"tandem/internal/agent"
	"tandem/internal/app"
	"tandem/internal/store/storetest"
	"tandem/internal/testenv"
)

// It signs on through the proxy's headers, since it would soon revoke a token of its own.
// TANDEM_TEST_THOROUGH adds the slow phases.
func TestSchemathesisFindsNoServerErrorOrMismatch(t *testing.T) {
	const secret = "a secret of some length"
	t.Setenv("TEST_PROXY_SECRET", secret)
	l := newLab(t, storetest.Postgres(t), `server.requests_per_second = 100000
server.sso = {proxies = ["127.0.0.1"], secret_env = "TEST_PROXY_SECRET", default_role = "admin"}`)
	u := l.user("ada", access.Operator)
	l.ended(must(u.RunPlan(l.ctx, parse(scanPlan), app.Start{Approve: true})).ID)
	l.pending(must(u.Send(l.ctx, agent.Turn{Message: "set " + corrector + " to 1"}, app.Start{})).ID)
	depth := []string{"--phases", "examples,fuzzing", "--max-examples", "10"}
	if os.Getenv("TANDEM_TEST_THOROUGH") != "" {
		depth = []string{"--max-examples", "25", "--max-time", "150"}
	}
	command := exec.CommandContext(l.ctx, testenv.Program(t, "schemathesis"), append([]string{"run", l.URL + "/openapi.json", "--seed", "1", "--no-color", "--suppress-health-check", "all",
		"--checks", "not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance,response_schema_conformance",
		"-H", proxySecret + ": " + secret, "-H", "X-Forwarded-User: fuzzer"}, depth...)...)
	command.Dir = t.TempDir()
	output, err := command.CombinedOutput()
	if t.Logf("%s", output); err != nil {
		t.Fatal(err)
	}
	equal(t, "its having been let in", strings.Contains(asJSON(l.audited("budget.set")), "fuzzer"), true)
}

func TestTheDocsRenderInABrowserFromTheBinaryAlone(t *testing.T) {
	t.Parallel()
	l := newLab(t, "", "")
	flags := []string{"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + t.TempDir(), "--virtual-time-budget=20000", "--dump-dom"}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	page, err := exec.CommandContext(l.ctx, testenv.Program(t, "chromium"), append(flags, l.URL+"/docs")...).Output()
	is(t, err, nil)
	contains(t, string(page), `data-tag="safety"`, "To approve a plan", "Stop everything")
}
