package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

// Server is the [server] table.
type Server struct {
	Listen            string   `toml:"listen" doc:"The address to serve on."`
	URL               string   `toml:"url" doc:"The address that people use, if a proxy or another name stands in front."`
	Hosts             []string `toml:"hosts" doc:"Further names by which the server may be reached."`
	Workers           int      `toml:"workers" doc:"How many runs of each kind one process executes at a time."`
	TLSCert           string   `toml:"tls_cert" doc:"A PEM file with the certificate and its chain."`
	TLSKey            string   `toml:"tls_key" doc:"A PEM file with the certificate's key."`
	MaxBodyMB         int      `toml:"max_body_mb" doc:"The largest request."`
	RequestsPerSecond float64  `toml:"requests_per_second" doc:"For each token or signed-on person, who may use five seconds' worth at once."`
	SendTimeout       Duration `toml:"send_timeout" doc:"How long /api/send waits before it answers PARTIAL."`
	SSO               SSO      `toml:"sso"`
	Webhook           Webhook  `toml:"webhook"`
}

// SSO is the [server.sso] table: a proxy that has signed people on, and says who they are.
type SSO struct {
	Proxies      []string          `toml:"proxies" doc:"The proxy's IP addresses, or ranges such as 10.0.4.0/24."`
	SecretEnv    string            `toml:"secret_env" doc:"The environment variable with the secret that the proxy sends as X-Tandem-Proxy-Secret."`
	UserHeader   string            `toml:"user_header" doc:"The header with the person's name."`
	GroupsHeader string            `toml:"groups_header" doc:"The header with their groups, separated by commas."`
	Roles        map[string]string `toml:"roles" doc:"The role of each group. A person gets the highest of theirs."`
	DefaultRole  string            `toml:"default_role" doc:"The role of everyone else. With none, they are refused."`
}

// Webhook is the [server.webhook] table, where pending approvals are announced, or the [errors.webhook] table.
type Webhook struct {
	URL       string `toml:"url" doc:"The address to post to."`
	URLEnv    string `toml:"url_env" doc:"The environment variable that holds it, for an address that is a secret."`
	SecretEnv string `toml:"secret_env" doc:"The environment variable with the key that signs each post."`
}

func (w Webhook) validate(key string) error {
	if w.URL != "" && w.URLEnv != "" {
		return fmt.Errorf("%s takes url or url_env, not both", key)
	}
	return webAddress(key+".url", w.URL)
}

func defaultServer() Server {
	return Server{Listen: "127.0.0.1:8750", Workers: 8, MaxBodyMB: 16, RequestsPerSecond: 200, SendTimeout: Duration{2 * time.Minute},
		SSO: SSO{UserHeader: "X-Forwarded-User", GroupsHeader: "X-Forwarded-Groups"}}
}

// Validate returns the table's first fault. A command calls it again after applying its flags.
func (s *Server) Validate() error {
	if _, _, err := net.SplitHostPort(s.Listen); err != nil {
		return fmt.Errorf("server.listen is %q, but must be HOST:PORT, such as 127.0.0.1:8750", s.Listen)
	}
	for _, host := range s.Hosts {
		if host == "" || strings.ContainsAny(host, ":/* ") {
			return fmt.Errorf("server.hosts holds %q, but takes whole host names, with no scheme or port", host)
		}
	}
	switch public, _ := url.Parse(s.URL); {
	case (s.TLSCert == "") != (s.TLSKey == ""):
		return errors.New("server needs both tls_cert and tls_key, or neither")
	case s.Workers > 1000 || s.MaxBodyMB > 1000 || s.RequestsPerSecond > 1e6:
		return errors.New("server.workers and server.max_body_mb can be at most 1000, and server.requests_per_second a million")
	case public != nil && public.Host != "" && strings.Trim(public.Path, "/") != "":
		return errors.New("server.url cannot have a path: give Tandem a host name or a port of its own")
	}
	return cmp.Or(webAddress("server.url", s.URL), s.Webhook.validate("server.webhook"), notNegative("server.workers", &s.Workers),
		positive("server.max_body_mb", s.MaxBodyMB), positive("server.requests_per_second", s.RequestsPerSecond),
		positive("server.send_timeout", s.SendTimeout.Seconds()), s.SSO.validate())
}

func (s *SSO) validate() error {
	roles := []string{"viewer", "agent", "operator", "admin"}
	if used := len(s.Proxies) > 0 || s.SecretEnv != "" || len(s.Roles) > 0 || s.DefaultRole != ""; !used {
		return nil
	}
	if len(s.Proxies) == 0 || s.SecretEnv == "" || s.UserHeader == "" {
		return errors.New("server.sso needs proxies, secret_env and user_header: otherwise anyone could claim any name")
	}
	for group, role := range s.Roles {
		if err := oneOf("server.sso.roles."+group, &role, roles...); err != nil {
			return err
		}
		s.Roles[group] = role
	}
	if _, err := s.Ranges(); err != nil || s.DefaultRole == "" {
		return err
	}
	return oneOf("server.sso.default_role", &s.DefaultRole, roles...)
}

// Ranges returns the addresses that the proxy connects from.
func (s SSO) Ranges() (ranges []netip.Prefix, err error) {
	for _, text := range s.Proxies {
		prefix, err := netip.ParsePrefix(text)
		if one, notOne := netip.ParseAddr(text); notOne == nil {
			prefix, err = one.Prefix(one.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("server.sso.proxies holds %q, which is neither an IP address nor a range such as 10.0.4.0/24", text)
		}
		ranges = append(ranges, prefix)
	}
	return ranges, nil
}
