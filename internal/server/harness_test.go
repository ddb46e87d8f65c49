package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/config"
	"tandem/internal/gate"
	"tandem/internal/llm"
	"tandem/internal/llm/llmtest"
	"tandem/internal/llm/openai"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/machine/plan"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/server/api"
	"tandem/internal/server/remote"
	"tandem/internal/store"
	"tandem/internal/store/storetest"
	"tandem/internal/testenv"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const (
	corrector = "SR01A-PC-HSTR-01:SETI"
	writePlan = `{"description": "Trim", "actions": [{"type": "write", "channel": "` + corrector + `", "value": 0.5}]}`
	scanPlan  = `{"description": "Scan", "actions": [{"type": "scan", "channel": "` + corrector + `", "start": 0, "stop": 0.2, "steps": 3, "read": ["SR01C-DI-EBPM-01:SA:X"]}]}`
	slowPlan  = `{"actions": [{"type": "write", "channel": "` + corrector + `", "value": 0.5}, {"type": "wait", "seconds": 600}]}`
)

// A lab is a real server on the simulated ring.
type lab struct {
	*Server
	t    testing.TB
	ctx  context.Context // it bounds every wait, so that a broken test fails instead of hanging
	halt func()
}

// newLab serves a new workspace. With no address it has a SQLite store of its own.
func newLab(t testing.TB, address, settings string) *lab {
	return serve(t, testenv.WriteFiles(t, t.TempDir(), map[string]string{"safety_limits.toml": sim.Limits(), "channels.csv": sim.Catalog(),
		"tandem.toml": "operator = \"host\"\ncontrol.catalog = [\"channels.csv\"]\n" + settings}), address, "127.0.0.1:0")
}

func open(t testing.TB, dir, address, listen string) *app.App {
	c := must(config.Load(dir))
	c.Store.URL, c.Server.Listen = address, listen
	a := must(app.Open(c, app.Kit{Providers: map[string]func(llm.Endpoint) llm.Provider{"openai": openai.New},
		Drivers: map[string]func(channel.Setup) (channel.Driver, error){"sim": sim.Open}}))
	t.Cleanup(func() { _ = a.Close() })
	return a
}

func serve(t testing.TB, dir, address, listen string) *lab {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	s := must(Listen(ctx, open(t, dir, address, listen), "test", slog.New(slog.DiscardHandler)))
	serving, stop := context.WithCancel(ctx)
	served := make(chan error)
	go func() { served <- s.Serve(serving) }()
	l := &lab{Server: s, t: t, ctx: ctx, halt: sync.OnceFunc(func() {
		stop()
		if err := <-served; err != nil {
			t.Errorf("serving failed: %v", err)
		}
	})}
	t.Cleanup(l.halt)
	return l
}

// restart serves the same workspace at the same address.
func (l *lab) restart() *lab {
	l.halt()
	return serve(l.t, l.app.Config.Dir, l.app.Config.Store.URL, l.listener.Addr().String())
}

func scripted(model *llmtest.Server) string {
	return fmt.Sprintf("models.m = {model = \"scripted\", base_url = %q, input_usd = 1, output_usd = 10}\n", model.URL)
}

func (l *lab) host() ops.Service { return ops.Console(l.app) }

// A user has a token. Every answer that they get is held against the OpenAPI document.
type user struct {
	*remote.Client
	*lab
	token access.Issued
}

func (l *lab) user(name string, role access.Role) user {
	token := must(l.host().CreateToken(l.ctx, access.NewToken{Name: name, Role: role}))
	client := must(remote.New(l.URL, token.Secret, ""))
	client.HTTP.Transport = conforming{l, client.HTTP.Transport}
	is(l.t, l.keys.Refresh(l.ctx), nil)
	return user{client, l, token}
}

type conforming struct {
	*lab
	next http.RoundTripper
}

func (c conforming) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(r)
	_, pattern := c.mux.Handler(r)
	_, path, _ := strings.Cut(pattern, " ")
	item := c.api.OpenAPI().Paths[path]
	if err != nil || item == nil || !strings.Contains(response.Header.Get("Content-Type"), "json") {
		return response, err
	}
	o := map[string]*huma.Operation{"GET": item.Get, "POST": item.Post, "PUT": item.Put, "DELETE": item.Delete}[r.Method]
	text, err := io.ReadAll(response.Body)
	_ = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(text))
	described := cmp.Or(o.Responses[strconv.Itoa(response.StatusCode)], o.Responses["default"])
	if described == nil || described.Content[response.Header.Get("Content-Type")] == nil {
		c.t.Errorf("%s does not describe status %d as %s", pattern, response.StatusCode, response.Header.Get("Content-Type"))
		return response, err
	}
	var result huma.ValidateResult
	huma.Validate(c.api.OpenAPI().Components.Schemas, described.Content[response.Header.Get("Content-Type")].Schema,
		huma.NewPathBuffer(nil, 0), huma.ModeReadFromServer, decode[any](string(text)), &result)
	for _, mismatch := range result.Errors {
		c.t.Errorf("%s does not match its schema: %.300s", pattern, mismatch)
	}
	return response, err
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (r reply) code() string { return decode[api.Problem](r.body).Code }

// request takes "METHOD /path", a body, and headers in pairs.
func (l *lab) request(client *http.Client, at, body string, headers ...string) reply {
	method, path, _ := strings.Cut(at, " ")
	r := must(http.NewRequestWithContext(l.ctx, method, l.URL+path, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	r.Host = cmp.Or(r.Header.Get("Host"), r.Host)
	response, err := client.Do(r)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	return reply{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

func (l *lab) stranger(at, body string, headers ...string) reply {
	return l.request(&http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, at, body, headers...)
}

func (u user) do(at, body string, headers ...string) reply {
	return u.request(u.HTTP, at, body, headers...)
}

// until waits for something in the store.
func (l *lab) until(holds func(store.Reader) bool) {
	l.t.Helper()
	if err := l.app.Runs.Until(l.ctx, func(from store.Reader) (bool, error) { return holds(from), nil }); err != nil {
		l.t.Fatal(err)
	}
}

func (l *lab) pending(root string) (ap gate.Approval) {
	l.t.Helper()
	l.until(func(from store.Reader) bool {
		ap = append(must(gate.Approvals(from, gate.ApprovalFilter{Root: root})), gate.Approval{})[0]
		return ap.ID != ""
	})
	return ap
}

func (l *lab) ended(id string) (r run.Run) {
	l.t.Helper()
	l.until(func(from store.Reader) bool {
		r = must(run.Get(from, id))
		return r.State.Ended()
	})
	return r
}

func (l *lab) setpoint() float64 { return must(l.app.Get(l.ctx, []string{corrector}))[0].Value.Number }

// midPlan returns a plan that has written, and is now in a long wait.
func (u user) midPlan() run.Run {
	r := must(u.RunPlan(u.ctx, parse(slowPlan), app.Start{Approve: true}))
	u.until(func(store.Reader) bool { return u.setpoint() == 0.5 })
	return r
}

func (l *lab) audited(action string) []gate.Entry {
	return must(l.host().Audit(l.ctx, gate.AuditFilter{Action: action}))
}

func parse(text string) plan.Plan { return must(plan.Parse(text)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func failure[T any](_ T, err error) error { return err }

func decode[T any](text string) (value T) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		panic(fmt.Sprintf("%v in %.300q", err, text))
	}
	return value
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, not %v", what, got, want)
	}
}

func is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("the error is %v, not %v", err, want)
	}
}

func contains(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, part := range wanted {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.3000s", part, text)
		}
	}
}
