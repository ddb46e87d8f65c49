package server

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"tandem/internal/access"
	"tandem/internal/ops"
)

func (s *Server) addLogin() {
	s.handlePublic("GET /login", s.followLink)
	s.handlePublic("POST /login", s.logIn)
	s.mux.HandleFunc("POST /logout", s.logOut)
}

// cookieName holds the port, since a browser shares cookies between a host's ports:
// opening a demo must not log anyone out of the live machine's console.
func cookieName(r *http.Request) string {
	return strings.TrimSuffix("tandem_session_"+(&url.URL{Host: r.Host}).Port(), "_")
}

// setCookie with the zero session removes the cookie.
func (s *Server) setCookie(w http.ResponseWriter, r *http.Request, session access.Issued) {
	http.SetCookie(w, &http.Cookie{Name: cookieName(r), Value: session.Secret, Path: "/", MaxAge: max(-1, int(time.Until(session.Expires)/time.Second)),
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: r.TLS != nil || strings.HasPrefix(s.config.URL, "https:")})
}

// NewLoginLink returns a link that logs one browser in as this host's admin.
func (s *Server) NewLoginLink(ctx context.Context) (string, error) {
	code, err := s.keys.Link(ctx, s.app.Console().By)
	return s.publicURL() + "/login?code=" + code, err
}

// exchange gives a browser the cookie of the session that redeem makes of a secret.
func (s *Server) exchange(w http.ResponseWriter, r *http.Request, secret string, redeem func(context.Context, string) (access.Issued, error)) error {
	if !s.rates.allow("from " + peer(r).String()) {
		return TooFast.New("too many attempts to log in have come from this address")
	}
	session, err := redeem(r.Context(), secret)
	if err == nil {
		s.setCookie(w, r, session)
	}
	return err
}

// followLink exchanges a one-time link for a cookie.
func (s *Server) followLink(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodHead { // a link checker must not use it up
		return
	}
	switch err := s.exchange(w, r, r.URL.Query().Get("code"), s.keys.Redeem); {
	case err == nil:
		http.Redirect(w, r, consolePath, http.StatusSeeOther)
	case errors.Is(err, access.Unknown) && strings.Contains(r.Header.Get("Accept"), "text/html"):
		http.Redirect(w, r, consolePath+"?link=used", http.StatusSeeOther)
	default:
		refuse(w, err)
	}
}

// logIn exchanges a personal token for a cookie.
func (s *Server) logIn(w http.ResponseWriter, r *http.Request) {
	var body struct{ Token string }
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Minute)) // every real connection takes one
	err := json.NewDecoder(io.LimitReader(r.Body, 4<<10)).Decode(&body)
	if err != nil {
		err = ops.BadRequest.New(`the body must be {"token": "tdm_..."}`)
	} else {
		err = s.exchange(w, r, strings.TrimSpace(body.Token), s.keys.LogIn)
	}
	if err != nil {
		refuse(w, err)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func (s *Server) logOut(w http.ResponseWriter, r *http.Request) {
	if err := s.keys.LogOut(r.Context(), callerOf(r.Context()).secret); err != nil {
		refuse(w, err)
		return
	}
	s.setCookie(w, r, access.Issued{})
	w.WriteHeader(http.StatusNoContent)
}
