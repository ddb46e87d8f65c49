package server

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/config"
	"tandem/internal/gate"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/server/remote"
	"tandem/internal/store"
	"tandem/internal/store/storetest"
	"tandem/internal/testenv"
)

func TestEveryRouteNeedsATokenAndEveryChangeARole(t *testing.T) {
	t.Parallel()
	l := newLab(t, "", "")
	viewer, checked := l.user("vic", access.Viewer), 0
	harmless := []string{"stop", "check-plan", "preview-approval"}
	for path, item := range l.api.OpenAPI().Paths {
		for _, o := range []*huma.Operation{item.Get, item.Post, item.Put, item.Delete} {
			if o == nil || path == "/healthz" {
				continue
			}
			at := o.Method + " " + strings.NewReplacer("{", "", "}", "").Replace(path)
			for _, header := range []string{"", "Bearer tdm_guess", "Basic " + viewer.token.Secret} {
				got := l.stranger(at, "{}", "Authorization", header)
				equal(t, at, fmt.Sprint(got.status, got.header.Get("Content-Type"), got.header.Get("WWW-Authenticate")), `401application/problem+jsonBearer realm="tandem"`)
			}
			if o.Method != http.MethodGet && o.Tags[0] != "machine" && !strings.Contains(" "+strings.Join(harmless, " ")+" ", " "+o.OperationID+" ") {
				equal(t, "a viewer's "+at, viewer.do(at, "{}").code(), access.Forbidden.Name)
				checked++
			}
		}
	}
	equal(t, "having checked the changes", checked >= 15, true)
	for at, status := range map[string]int{"POST /mcp": 401, "GET /metrics": 401, "GET /docs/../api/v1/runs": 401, "GET /healthz": 200, "GET /openapi.json": 200, "GET /docs": 200} {
		equal(t, at, l.stranger(at, "").status, status)
	}
	equal(t, "an unknown route", viewer.do("GET /nowhere", "").code(), NoRoute.Name)
	equal(t, "the allowed methods", viewer.do("PUT /api/v1/plans", "").header.Get("Allow"), "POST")
	equal(t, "being stopped", must(viewer.Status(l.ctx)).Stopped, false)
}

func TestAPageFromElsewhereIsRefused(t *testing.T) {
	t.Parallel()
	l := newLab(t, "", `server = {url = "https://tandem.lab.test", hosts = ["Console.lab.test"]}`)
	u := l.user("vic", access.Viewer)
	for header, status := range map[string]int{
		"Host: localhost:9": 200, "Host: [::1]:9": 200, "Host: tandem.lab.test": 200, "Host: console.lab.test.:80": 200,
		"Host: other.test": 403, "Host: localhost.other.test": 403,
		"Origin: " + l.URL: 200, "Origin: https://tandem.lab.test": 200,
		"Origin: http://tandem.lab.test": 403, "Origin: http://127.0.0.1:9": 403, "Origin: null": 403,
	} {
		name, value, _ := strings.Cut(header, ": ")
		equal(t, header, u.do("GET /api/v1/me", "", name, value).status, status)
	}
	equal(t, "MCP", u.do("POST /mcp", "{}", "Origin", "https://other.test").code(), Foreign.Name)
	equal(t, "a WebSocket", u.do("GET /api/v1/events", "", "Upgrade", "websocket", "Origin", "https://other.test").code(), Foreign.Name)
}

func TestTheLoginLinkWorksOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		first := newLab(t, address, "approval.second_person = true")
		l := first.restart()
		link := strings.TrimPrefix(l.LoginLink, l.URL)
		equal(t, "an earlier start's link", l.stranger("GET "+strings.TrimPrefix(first.LoginLink, l.URL), "").status, 401)
		equal(t, "the link as a token", l.stranger("GET /api/v1/me", "", "Authorization", "Bearer "+strings.TrimPrefix(link, "/login?code=")).status, 401)
		l.stranger("HEAD "+link, "")
		welcome := l.stranger("GET "+link, "")
		contains(t, welcome.header.Get("Location")+welcome.header.Get("Set-Cookie"), "/console/", "HttpOnly", "SameSite=Strict")
		equal(t, "its second use", l.stranger("GET "+link, "").status, 401)

		cookie, _, _ := strings.Cut(welcome.header.Get("Set-Cookie"), ";")
		me := decode[access.Identity](l.stranger("GET /api/v1/me", "", "Cookie", cookie).body)
		equal(t, "the session", fmt.Sprint(me.Role, " ", me.Verified), "admin false")
		equal(t, "its way to a verified name", l.stranger("POST /api/v1/tokens", `{"name": "`+me.Name+`", "role": "admin"}`, "Cookie", cookie).code(), gate.SecondPerson.Name)
		l.user("ada", access.Admin)
		equal(t, "the link once there is a token", l.restart().LoginLink, "")
	})
}

func TestOnlyTheTrustedProxyCanNameAPerson(t *testing.T) {
	const secret, sso = "a secret of some length", `[server.sso]
proxies = [%q]
secret_env = "TEST_PROXY_SECRET"
roles = {shift = "Operator", staff = "viewer"}`
	t.Setenv("TEST_PROXY_SECRET", secret)
	l := newLab(t, "", "approval.second_person = true\n"+fmt.Sprintf(sso, "127.0.0.1"))
	as := func(l *lab, at, body string, headers ...string) reply {
		return l.stranger(at, body, append(headers, proxySecret, secret)...)
	}
	const who, groups = "X-Forwarded-User", "X-Forwarded-Groups"
	equal(t, "no secret", l.stranger("GET /api/v1/me", "", who, "ada", groups, "shift").status, 401)
	equal(t, "a wrong secret", l.stranger("GET /api/v1/me", "", who, "ada", groups, "shift", proxySecret, "guess").status, 401)
	equal(t, "another address", as(newLab(t, "", fmt.Sprintf(sso, "127.0.0.8/30")), "GET /api/v1/me", "", who, "ada", groups, "shift").status, 401)
	equal(t, "two names", as(l, "GET /api/v1/me", "", who, "grace", who, "ada", groups, "shift").status, 401)
	equal(t, "no role", as(l, "GET /api/v1/me", "", who, "ada", groups, "admin").status, 403)
	contains(t, as(l, "GET /api/v1/me", "", who, "ada", groups, "shift, staff", "Authorization", "Bearer the.proxys.own").body, `"ada"`, `"operator"`)

	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(must(url.Parse(l.URL)))
		r.Out.Header.Set(proxySecret, secret)
		r.Out.Header.Set(who, "ada")
		r.Out.Header.Set(groups, "shift")
	}})
	defer proxy.Close()
	ada := must(remote.New(proxy.URL, "the.proxys.own", ""))
	r, _ := decided(l, ada.Service, must(ada.RunPlan(l.ctx, parse(writePlan), app.Start{})), func(ap gate.Approval) {
		is(t, failure(ada.Decide(l.ctx, ap.ID, gate.Decision{Approve: true})), gate.SecondPerson)
		equal(t, "another's approval", as(l, "POST /api/v1/approvals/"+ap.ID+"/approve", `{"hash": "`+ap.Hash+`"}`, who, "grace", groups, "shift").status, 200)
	})
	equal(t, "the run", fmt.Sprint(r.State, " ", r.Login), "done single sign-on")
}

func TestTLSIsServedAndVerified(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	donor.Close()
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"cert.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})),
		"key.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey))})),
	})
	cert := filepath.Join(dir, "cert.pem")
	l := newLab(t, "", fmt.Sprintf("server = {tls_cert = %q, tls_key = %q}", cert, filepath.Join(dir, "key.pem")))
	u := l.user("ada", access.Operator)
	is(t, failure(u.Status(l.ctx)), remote.Unreachable)
	trusting := must(remote.New(l.URL, u.token.Secret, cert))
	r, _ := decided(l, trusting.Service, must(trusting.RunPlan(l.ctx, parse(writePlan), app.Start{Approve: true})), nil)
	equal(t, "the state", r.State, run.Done)
	equal(t, "the reason", must(trusting.Stop(l.ctx, "smoke")).Reason, "smoke")
	contains(t, l.request(donor.Client(), "GET "+strings.TrimPrefix(l.LoginLink, l.URL), "").body, "<title>Tandem</title>")
}

func TestASettingThatWouldWeakenAccessIsRefused(t *testing.T) {
	t.Parallel()
	for settings, cause := range map[string]string{
		`listen = "8750"`: "HOST:PORT", `tls_cert = "c.pem"`: "both", `hosts = ["https://a"]`: "whole host names", `url = "https://a/tandem"`: "path",
		`requests_per_second = 0`: "more than 0", `sso.proxies = ["127.0.0.1"]`: "secret_env", `webhook.url = "a.test"`: "URL",
		`sso = {proxies = ["proxy"], secret_env = "S"}`: "IP address", `sso = {proxies = ["::1"], secret_env = "S", roles.a = "root"}`: "one of viewer",
	} {
		contains(t, fmt.Sprint(failure(config.Parse("[server]\n"+settings))), cause)
	}
	for _, settings := range []string{`sso = {proxies = ["::1"], secret_env = "TEST_UNSET"}`, `webhook.url_env = "TEST_UNSET"`,
		`webhook = {url = "http://127.0.0.1:1", secret_env = "TEST_UNSET"}`, "tls_cert = \"c\"\ntls_key = \"k\""} {
		dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"tandem.toml": "[server]\n" + settings})
		is(t, failure(Listen(t.Context(), open(t, dir, "", "127.0.0.1:0"), "", slog.New(slog.DiscardHandler))), CannotServe)
	}
}

func mcpCall(u user, tool, arguments string) reply {
	return u.do("POST /mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "`+tool+`", "arguments": `+arguments+`}}`,
		"Content-Type", "application/json", "Accept", "application/json, text/event-stream")
}

func TestLimitsRefuseEverythingButAStop(t *testing.T) {
	t.Parallel()
	l := newLab(t, "", "server = {max_body_mb = 1, requests_per_second = 0.0001}")
	huge := strings.Repeat(" ", 1<<20+1)
	equal(t, "a large body", l.user("a", access.Agent).do("POST /api/v1/plans", huge).code(), TooLarge.Name)
	streamed, err := l.user("b", access.Agent).HTTP.Post(l.URL+"/api/v1/plans", "application/json", io.MultiReader(strings.NewReader(huge)))
	is(t, err, nil)
	defer streamed.Body.Close()
	equal(t, "a large body of unstated length", streamed.StatusCode, 413)

	u := l.user("vic", access.Viewer)

	equal(t, "the first request", u.do("GET /api/v1/me", "").status, 200)
	refused := u.do("GET /api/v1/me", "")
	equal(t, "the second", refused.code()+refused.header.Get("Retry-After"), TooFast.Name+"1")
	contains(t, mcpCall(u, "get_parameter", `{}`).body, TooFast.Name)
	l.stranger("GET /api/v1/me", "", "Authorization", "Bearer tdm_guess")
	equal(t, "another guess", l.stranger("GET /api/v1/me", "", "Authorization", "Bearer tdm_guess").status, 429)

	for _, body := range []string{"", "{", `{"reason": 7, "other": 1}`, huge} {
		equal(t, "a stop", u.do("POST /api/v1/stop?odd=1", body, "Content-Type", "text/odd").status, 200)
	}
	contains(t, mcpCall(u, "stop", `{"why": 1}`).body, "The stop is latched")
	conn := must(net.Dial("tcp", l.listener.Addr().String()))
	defer conn.Close()
	fmt.Fprintf(conn, "POST /api/v1/stop HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: 99\r\n\r\n{", u.token.Secret)
	l.until(func(store.Reader) bool { return len(l.audited(gate.EventStopped)) == 6 })
}

func TestAStopDoesNotNeedTheStore(t *testing.T) {
	latched := func(l *lab) bool { return l.app.Runs.Halt() != nil }
	storetest.Each(t, func(t *testing.T, address string) {
		t.Parallel()
		l := newLab(t, address, "")
		ada := l.user("ada", access.Operator)
		r := ada.midPlan()
		unlock := storetest.Lock(t, address)
		stopped := make(chan error)
		go func() { stopped <- failure(ada.Stop(l.ctx, "locked")) }()
		l.until(func(store.Reader) bool { return latched(l) })
		unlock()
		is(t, <-stopped, nil)
		equal(t, "the state", l.ended(r.ID).State, run.Stopped)
	})
	t.Run("down", func(t *testing.T) {
		l := newLab(t, "", "server.workers = 0")
		u, gone := l.user("vic", access.Viewer), l.user("gone", access.Viewer)
		must(l.host().Revoke(l.ctx, "gone"))
		is(t, l.keys.Refresh(l.ctx), nil)
		is(t, l.app.DB.Close(), nil)
		is(t, failure(u.Status(l.ctx)), store.Unavailable)
		contains(t, mcpCall(u, "get_parameter", `{}`).body, store.Unavailable.Name)
		contains(t, fmt.Sprint(failure(gone.Stop(l.ctx, ""))), "NOT CONFIRMED")
		equal(t, "being latched", latched(l), false)
		contains(t, must(u.Stop(l.ctx, "")).Warning, "not yet in the store")
		equal(t, "being latched", latched(l), true)
		contains(t, mcpCall(u, "stop", `{}`).body, "The stop is latched")
	})
}

func TestAMistypedReleaseLiftsNothing(t *testing.T) {
	t.Parallel()
	u := newLab(t, "", "").user("ada", access.Operator)
	u.do("POST /api/v1/stop", "")
	for _, query := range []string{"?id=", "?stop=s1"} {
		equal(t, query, u.do("DELETE /api/v1/stop"+query, "").code(), ops.BadRequest.Name)
	}
	equal(t, "being stopped", decode[ops.Stops](u.do("GET /api/v1/stop", "").body).Stopped, true)
	u.do("DELETE /api/v1/stop", "")
	equal(t, "the stops", u.do("GET /api/v1/stop", "").body, `{"stopped":false,"stops":[]}`+"\n")
}

// A deadline that passes on a connection cancels every later request on it.
func TestAStopsReadDeadlineNeverReachesTheNextRequest(t *testing.T) {
	t.Parallel()
	u := newLab(t, "", "").user("ada", access.Operator)
	response, err := u.HTTP.Post(u.URL+"/api/v1/stop", "application/json", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	equal(t, "closing the connection", response.Close, true)
}
