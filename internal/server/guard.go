package server

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"math"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/time/rate"

	"tandem/internal/access"
	"tandem/internal/ops"
)

const (
	proxySecret  = "X-Tandem-Proxy-Secret"
	burstSeconds = 5
)

// A caller is who sent a request that has been let in.
type caller struct {
	ops.Service
	secret  string // "" after single sign-on
	request *http.Request
	writer  http.ResponseWriter
}

type callerKey struct{}

func callerOf(ctx context.Context) caller { return ctx.Value(callerKey{}).(caller) }

// ServeHTTP lets nothing through without an identity, except the routes listed as public.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	_, pattern := s.mux.Handler(r)
	err := s.checkNames(r)
	if err == nil && !s.public[pattern] {
		var c caller
		c, err = s.admit(r, s.urgent[pattern])
		c.request, c.writer = r, w
		r = r.WithContext(context.WithValue(r.Context(), callerKey{}, c))
	}
	if err == nil && !s.urgent[pattern] && r.ContentLength > s.maxBody() {
		err = TooLarge.New("the request has %d bytes, and the limit is %d MB", r.ContentLength, s.config.MaxBodyMB)
	}
	// curl -d and Python's urllib call every body a form. No page's form can carry a bearer token.
	if r.Header.Get("Content-Type") == "application/x-www-form-urlencoded" && strings.Contains(r.Header.Get("Authorization"), access.Prefix) {
		r.Header.Set("Content-Type", "application/json")
	}
	switch {
	case err != nil:
		refuse(w, err)
	case pattern == "":
		s.mux.ServeHTTP(unrouted{w, r}, r)
	default:
		s.mux.ServeHTTP(w, r)
	}
}

func (s *Server) maxBody() int64 { return int64(s.config.MaxBodyMB) << 20 }

// checkNames refuses what a page from elsewhere could make a browser send. Rebinding
// needs a name in DNS, so a request to a bare IP address is safe from it.
func (s *Server) checkNames(r *http.Request) error {
	host := strings.ToLower(strings.TrimSuffix((&url.URL{Host: r.Host}).Hostname(), "."))
	if _, err := netip.ParseAddr(host); err != nil && !slices.Contains(s.hosts, host) {
		return Foreign.New("this server does not go by the name %.100q", host)
	}
	for _, origin := range r.Header.Values("Origin") {
		page, err := url.Parse(origin)
		own := err == nil && page.Host != "" && strings.EqualFold(page.Host, r.Host) && (page.Scheme == "https" || page.Scheme == "http" && r.TLS == nil)
		if !own && (s.config.URL == "" || !strings.EqualFold(origin, strings.TrimRight(s.config.URL, "/"))) {
			return Foreign.New("a page from %.100q may not use this server", origin)
		}
	}
	return nil
}

// admit identifies a request and counts it against the rate. One that may be a stop is
// not counted, and does not depend on the store.
func (s *Server) admit(r *http.Request, urgent bool) (caller, error) {
	secret, signedOn := s.credential(r)
	_, remembered := s.keys.Recall(secret)
	var id access.Identity
	var err error
	switch {
	case signedOn:
		id, err = s.signOn(r)
	case secret == "":
		err = access.Unknown.New("this route needs a token")
	case urgent:
		id, err = s.keys.IdentifyForStop(r.Context(), secret)
	case !remembered && !s.rates.allow("from "+peer(r).String()): // guesses must not keep the store busy
		err = TooFast.New("too many requests with unknown tokens have come from this address")
	default:
		id, err = s.keys.Identify(r.Context(), secret)
	}
	if err == nil && !urgent && !s.rates.allow(id.Login+"\n"+id.Name) {
		err = TooFast.New("%s has sent more than %g requests a second", id.Name, s.config.RequestsPerSecond)
	}
	service := ops.As(s.app, id)
	service.Here.Keys, service.Here.Serving = s.keys, s.serving
	return caller{Service: service, secret: secret}, err
}

// credential picks one of our tokens, else the proxy's word, else the cookie. A proxy may
// pass on a bearer token of its own, which is not ours to judge.
func (s *Server) credential(r *http.Request) (secret string, signedOn bool) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		secret = strings.TrimSpace(token)
	}
	if !strings.HasPrefix(secret, access.Prefix) && s.fromProxy(r) && r.Header.Get(s.config.SSO.UserHeader) != "" {
		return "", true
	}
	if cookie, err := r.Cookie(cookieName(r)); secret == "" && err == nil {
		secret = cookie.Value
	}
	return secret, false
}

func peer(r *http.Request) netip.Addr {
	from, _ := netip.ParseAddrPort(r.RemoteAddr) // the zero address is in no range
	return from.Addr().Unmap().WithZone("")
}

// fromProxy wants the secret as well as the address, which every user of the proxy's host shares.
func (s *Server) fromProxy(r *http.Request) bool {
	sent, wanted := sha256.Sum256([]byte(r.Header.Get(proxySecret))), sha256.Sum256([]byte(s.proxySecret))
	return slices.ContainsFunc(s.proxies, func(p netip.Prefix) bool { return p.Contains(peer(r)) }) && subtle.ConstantTimeCompare(sent[:], wanted[:]) == 1
}

func (s *Server) signOn(r *http.Request) (id access.Identity, err error) {
	sso := s.config.SSO
	names := r.Header.Values(sso.UserHeader)
	if len(names) != 1 || access.CheckName(names[0]) != nil {
		return id, access.Unknown.New("the proxy's %s header does not name one person", sso.UserHeader).WithHint("Have the proxy replace that header, not add to it.")
	}
	id.Name, id.Login, id.Verified, id.Role = names[0], "single sign-on", true, access.Role(sso.DefaultRole)
	for group := range strings.SplitSeq(strings.Join(r.Header.Values(sso.GroupsHeader), ","), ",") {
		if role := access.Role(sso.Roles[strings.TrimSpace(group)]); role != "" && !id.Role.Includes(role) {
			id.Role = role
		}
	}
	if id.Role == "" {
		return id, access.Forbidden.New("%s is in no group that has a role here", id.Name).WithHint("An admin can add one of their groups to server.sso.roles.")
	}
	return id, nil
}

// rates is a token bucket for each caller.
type rates struct {
	perSecond float64
	buckets   sync.Map
}

func (r *rates) allow(key string) bool {
	bucket, known := r.buckets.Load(key)
	if !known {
		bucket, _ = r.buckets.LoadOrStore(key, rate.NewLimiter(rate.Limit(r.perSecond), int(math.Ceil(r.perSecond*burstSeconds))))
	}
	return bucket.(*rate.Limiter).Allow()
}

// forget drops the buckets that have filled up again.
func (r *rates) forget() {
	for key, bucket := range r.buckets.Range {
		if b := bucket.(*rate.Limiter); b.Tokens() >= float64(b.Burst()) {
			r.buckets.Delete(key)
		}
	}
}
