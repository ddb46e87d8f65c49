package server

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/store"
	"tandem/internal/store/storetest"
)

func TestABinaryWithoutTheConsoleNamesTheCommandThatBuildsIt(t *testing.T) {
	get := func(files fstest.MapFS, path string) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		(&bundle{files: files}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		return w
	}
	contains(t, get(nil, "/console/").Body.String(), "go generate ./web")
	built := fstest.MapFS{"index.html": {Data: []byte("page")}, "assets/a.js": {Data: []byte("script")}}
	equal(t, "a page", get(built, "/console/runs/r1").Body.String(), "page")
	equal(t, "a script", get(built, "/console/assets/a.js").Body.String(), "script")
	equal(t, "an earlier release's script", get(built, "/console/assets/b.js").Code, 404)
}

func TestABrowsersSessionEndsWithItsToken(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		l := newLab(t, address, "")
		logIn := func(secret string) *http.Cookie {
			return must(http.ParseSetCookie(l.stranger("POST /login", `{"token": " `+secret+`\n"}`).header.Get("Set-Cookie")))
		}
		as := func(c *http.Cookie, at string) reply { return l.stranger(at, "", "Cookie", c.Name+"="+c.Value) }
		ada := l.user("ada", access.Operator).token
		desk, tablet := logIn(ada.Secret), logIn(ada.Secret)
		me := decode[access.Identity](as(desk, "GET /api/v1/me").body)
		equal(t, "the person", fmt.Sprintf("%s %s %v", me.Name, me.Role, me.Verified), "ada operator true")
		equal(t, "the cookie's being the token", desk.Value == ada.Secret, false)
		equal(t, "the cookie's name", desk.Name, "tandem_session_"+l.URL[strings.LastIndex(l.URL, ":")+1:])
		equal(t, "a session's renewing itself", l.stranger("POST /login", `{"token": "`+desk.Value+`"}`).status, 401)
		equal(t, "a login from another page", l.stranger("POST /login", `{"token": "`+ada.Secret+`"}`, "Origin", "https://other.test").status, 403)

		equal(t, "logging out", as(desk, "POST /logout").status, 204)
		equal(t, "that session", as(desk, "GET /api/v1/me").status, 401)
		equal(t, "the other", as(tablet, "GET /api/v1/me").status, 200)
		must(l.host().Revoke(l.ctx, ada.ID))
		equal(t, "the other, once the token is revoked", as(tablet, "GET /api/v1/me").status, 401)

		brief := must(l.host().CreateToken(l.ctx, access.NewToken{Name: "bo", Role: access.Viewer, Seconds: 600}))
		equal(t, "outliving a token", logIn(brief.Secret).MaxAge > 600, false)
		equal(t, "an operator's outlasting a shift", tablet.MaxAge > 12*3600, false)
		equal(t, "a wall screen's outlasting a week", logIn(l.user("wall", access.Viewer).token.Secret).MaxAge > 7*24*3600, true)
	})
}

func TestAWatchSendsChangesUntilItsTokenIsRevoked(t *testing.T) {
	t.Parallel()
	l := newLab(t, "", "")
	u := l.user("ada", access.Operator)
	const at = "/api/v1/channels/watch?channel=" + corrector + "&channel=NO:SUCH,NAME"
	equal(t, "a plain request's readings", len(decode[[]channel.Reading](u.do("GET "+at, "").body)), 2)
	conn, _, err := websocket.Dial(l.ctx, l.URL+at, &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + u.token.Secret}}}) //nolint:bodyclose // Dial does
	is(t, err, nil)
	latest := map[string]channel.Reading{}
	until := func(holds func() bool) (err error) {
		for err == nil && !holds() {
			var readings []channel.Reading
			err = wsjson.Read(l.ctx, conn, &readings)
			for _, r := range readings {
				latest[r.Channel] = r
			}
		}
		return err
	}
	is(t, until(func() bool { return latest["NO:SUCH,NAME"].Err != nil && len(latest) == 2 }), nil)
	must(u.RunPlan(l.ctx, parse(writePlan), app.Start{Approve: true}))
	is(t, until(func() bool { return latest[corrector].Value.Number == 0.5 }), nil)
	must(l.host().Revoke(l.ctx, "ada"))
	equal(t, "the close", websocket.CloseStatus(until(func() bool { return false })), websocket.StatusPolicyViolation)
}

func TestTheAuditLogIsSearchedAndExportedByWords(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		l := newLab(t, address, "")
		u := l.user("ada", access.Operator)
		for _, reason := range []string{"=Vacuum at 5% in cell_3", "vacuum at 50 in cell 3"} {
			must(u.Stop(l.ctx, reason))
			must(u.Release(l.ctx, ""))
		}
		for words, wanted := range map[string]int{"VACUUM": 2, "ada vacuum 5%": 1, "cell_3": 1, "vacuum smoke": 0} {
			equal(t, words, len(must(u.Audit(l.ctx, gate.AuditFilter{Action: gate.EventStopped, Text: words}))), wanted)
		}
		rows := must(csv.NewReader(strings.NewReader(u.do("GET /api/v1/audit/export?format=csv&q=cell_3", "").body)).ReadAll())
		equal(t, "the rows", len(rows), 3)
		equal(t, "a formula", rows[1][6], "'=Vacuum at 5% in cell_3")
	})
}

func TestUsageIsSummedByDayProjectAndModel(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		l := newLab(t, address, "")
		u := l.user("vic", access.Agent)
		r := must(u.RunPlan(l.ctx, parse(writePlan), app.Start{}))
		l.pending(r.ID)
		ago := func(days int) string { return time.Now().UTC().AddDate(0, 0, -days).Format(time.DateOnly) }
		recent := ago(2)
		for i, call := range [][]any{{"Optics", "a", recent, false}, {"optics", "a", recent, false}, {"optics", "b", recent, false}, {"optics", "b", recent, true}, {"rf", "a", ago(9), false}} {
			is(t, l.app.DB.Write(l.ctx, func(tx *store.Tx) error {
				return tx.Exec(`INSERT INTO spend (project, model, day, reserved, id, run, thread, agent_type, at, tokens, usd) VALUES ($1, $2, $3, $4, $5, $6, '', '', 0, 100, 0.25)`,
					append(call, fmt.Sprint(i), r.ID)...)
			}), nil)
		}
		equal(t, "a week", fmt.Sprint(decode[[]gate.Usage](u.do("GET /api/v1/usage?days=7", "").body)), fmt.Sprintf("[{%s optics a 2 200 0.5} {%[1]s optics b 1 100 0.25}]", recent))
	})
}
