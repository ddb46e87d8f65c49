// Package server offers a workspace over HTTP: the console, the API, its documentation, the stream of
// events and MCP.
//
// Every route needs an identity unless it is listed as public. Work that a request starts
// belongs to the queue, and outlives the request. No limit holds up a stop.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/config"
	"tandem/internal/machine/limits"
	"tandem/internal/server/mcp"
	"tandem/internal/webhook"
	"tandem/web"
)

// lastRequests is how long a shutdown waits for the requests that are under way.
const lastRequests = 10 * time.Second

// A Server is one process's service of a workspace.
type Server struct {
	URL       string // where it listens
	LoginLink string // "" unless this is a first start

	app       *app.App
	config    config.Server
	log       *slog.Logger
	version   string
	listener  net.Listener
	tls       *tls.Config
	mux       *http.ServeMux
	bundle    fs.FS // the console
	api       huma.API
	hub       *hub
	announcer announcer
	reports   *webhook.Hook   // of errors
	serving   context.Context // ends when a shutdown begins
	closing   context.Context // ends once the runs of this process have then let go

	keys           *access.Keys
	public, urgent map[string]bool // by the mux's pattern
	rates          rates
	remembered     rates // of errors that are stored, each of which takes the store's write lock
	hosts          []string
	proxies        []netip.Prefix
	proxySecret    string
}

// Listen prepares the store and takes the address of the [server] table. Call Serve next.
func Listen(ctx context.Context, a *app.App, version string, log *slog.Logger) (*Server, error) {
	c := a.Config.Server
	s := &Server{app: a, config: c, log: log, version: version, mux: http.NewServeMux(), bundle: web.Bundle(), keys: &access.Keys{DB: a.DB},
		public: map[string]bool{}, urgent: map[string]bool{}, rates: rates{perSecond: c.RequestsPerSecond}, remembered: rates{perSecond: 1}}
	err := s.configure()
	if err != nil {
		return nil, CannotServe.New("%w", err)
	}
	if s.hub, err = newHub(ctx, a.Runs); err != nil {
		return nil, err
	}
	if err := s.keys.Refresh(ctx); err != nil {
		return nil, err
	}
	s.addRoutes()
	if s.listener, err = net.Listen("tcp", c.Listen); err != nil {
		return nil, CannotServe.New("%w", err).WithHint("Choose another address with --listen, or end the program that has this one.")
	}
	bound := *s.listener.Addr().(*net.TCPAddr)
	if !bound.IP.IsLoopback() && s.tls == nil {
		log.Warn("tokens will cross the network in the clear: set server.tls_cert and server.tls_key, unless a proxy on a private link does TLS")
	}
	if bound.IP.IsUnspecified() {
		bound.IP = net.IPv4(127, 0, 0, 1)
	}
	if s.URL = "http://" + bound.String(); s.tls != nil {
		s.URL = "https://" + bound.String()
	}
	code, err := s.keys.FirstLink(ctx, a.Console().By)
	if err != nil {
		return nil, errors.Join(err, s.listener.Close())
	}
	if code != "" {
		s.LoginLink = s.publicURL() + "/login?code=" + code
	}
	return s, nil
}

func (s *Server) publicURL() string { return cmp.Or(strings.TrimRight(s.config.URL, "/"), s.URL) }

// configure reads the files and variables that the config names.
func (s *Server) configure() (err error) {
	c := s.config
	own, _ := os.Hostname() // a host without a name is reached by its address
	listening, _, _ := net.SplitHostPort(c.Listen)
	public, err := url.Parse(c.URL)
	if err != nil {
		return err
	}
	for _, host := range append([]string{"localhost", own, listening, public.Hostname()}, c.Hosts...) {
		if host != "" {
			s.hosts = append(s.hosts, strings.ToLower(host))
		}
	}
	if c.TLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(s.app.Config.Path(c.TLSCert), s.app.Config.Path(c.TLSKey))
		if err != nil {
			return fmt.Errorf("server.tls_cert and server.tls_key cannot be used: %w", err)
		}
		s.tls = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	if s.proxies, err = c.SSO.Ranges(); err != nil {
		return err
	}
	if s.proxySecret = os.Getenv(c.SSO.SecretEnv); len(s.proxies) > 0 && len(s.proxySecret) < 16 {
		return errors.New("server.sso.secret_env names " + c.SSO.SecretEnv + ", which must hold a secret of at least 16 characters")
	}
	if s.reports, err = webhook.New("errors.webhook", s.app.Config.Errors.Webhook); err != nil {
		return err
	}
	s.announcer.Hook, err = webhook.New("server.webhook", c.Webhook)
	return err
}

func (s *Server) addRoutes() {
	s.describeAPI()
	s.addLogin()
	s.addConsole()
	s.addOperations()
	s.addSend()
	s.addArtifacts()
	s.addAuditExport()
	s.addMetrics()
	s.addWatch()
	s.addEvents()
	s.describeShapes()
	s.addDocs()

	// Only the tool that is called tells whether a request is a stop, so MCP admits each call itself.
	s.urgent["POST /mcp"] = true
	s.mux.Handle("POST /mcp", mcp.Handler(s.maxBody(), func(r *http.Request) *mcp.Host {
		return &mcp.Host{Session: *callerOf(r.Context()).Here, Version: s.version, Project: r.URL.Query().Get("project"),
			Closing: s.closing,
			Admit: func() error {
				_, err := s.admit(r, false)
				return err
			}}
	}))
}

func (s *Server) handlePublic(pattern string, handler http.HandlerFunc) {
	s.public[pattern] = true
	s.mux.Handle(pattern, handler)
}

// Serve answers requests, and executes queued runs unless server.workers is 0, until ctx ends.
// It then takes no new work, rolls back the runs that are writing, and gives the others back to the
// queue. Until that is done it still answers, so that people can watch it, and stop it.
func (s *Server) Serve(ctx context.Context) error {
	serving, fail := context.WithCancel(ctx)
	defer fail()
	ctx, closeDown := context.WithCancel(context.WithoutCancel(ctx))
	defer closeDown()
	s.serving, s.closing = serving, ctx
	var background sync.WaitGroup
	var worked, served error
	background.Go(func() { s.hub.poll(ctx, s.log) })
	background.Go(func() {
		s.every(ctx, 250*time.Millisecond, "tokens cannot be read", func(ctx context.Context) error {
			s.rates.forget()
			s.remembered.forget()
			return s.keys.Refresh(ctx)
		})
	})
	background.Go(func() {
		s.every(ctx, time.Second, "the limits cannot be put in force, so plans are refused", s.limitsWatch())
	})
	if every := s.app.Config.Errors.ReportEvery.Duration; every > 0 {
		background.Go(func() { s.every(ctx, min(every, time.Minute), "the report of errors was not sent", s.reportErrors) })
	}
	defer s.app.KeepBaselines(serving, func(err error) { s.log.Warn("no baseline was taken", "error", err) })()
	if s.announcer.Hook != nil {
		background.Go(func() { s.every(ctx, 250*time.Millisecond, "the webhook failed", s.announce) })
	}
	background.Go(func() {
		defer closeDown()
		if s.config.Workers == 0 {
			s.every(serving, time.Second, "sweep failed", s.app.Runs.Sweep)
		} else {
			worked = s.app.Runs.Work(serving, s.config.Workers, s.log)
		}
	})

	service := &http.Server{Handler: s, TLSConfig: s.tls, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug)}
	background.Go(func() {
		defer fail()
		if s.tls != nil {
			served = service.ServeTLS(s.listener, "", "")
		} else {
			served = service.Serve(s.listener)
		}
	})
	<-ctx.Done()
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastRequests)
	defer cancel()
	if service.Shutdown(patience) != nil {
		_ = service.Close() // the listener is closed already
	}
	background.Wait()
	s.hub.clients.Wait()
	if errors.Is(served, http.ErrServerClosed) {
		served = nil
	}
	return errors.Join(worked, served)
}

// limitsWatch puts the limits in force, and so audits them, when their file has changed. Doing so
// regardless would have two servers with different files undo each other for ever.
func (s *Server) limitsWatch() func(context.Context) error {
	var enforced string
	return func(ctx context.Context) error {
		stamp := "missing"
		if info, err := os.Stat(s.app.Config.Path(limits.FileName)); err == nil {
			stamp = fmt.Sprint(info.ModTime().UnixNano(), info.Size())
		}
		if stamp == enforced {
			return nil
		}
		_, err := s.app.LimitsInForce(ctx)
		if err == nil {
			enforced = stamp
		}
		return err
	}
}

// every repeats a chore until ctx ends, and logs a failure once, not each time.
func (s *Server) every(ctx context.Context, period time.Duration, complaint string, chore func(context.Context) error) {
	last := ""
	for tick := time.Tick(period); ctx.Err() == nil; {
		if err := chore(ctx); err == nil {
			last = ""
		} else if err.Error() != last && ctx.Err() == nil {
			last = err.Error()
			s.log.Warn(complaint, "error", err)
		}
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
}
