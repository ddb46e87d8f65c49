// Package remote is the Service of a Tandem server. It needs no workspace.
//
// Its errors are the faults that the server met. The server executes all work, so a run
// goes on when its client leaves.
package remote

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"tandem/internal/access"
	"tandem/internal/fault"
	"tandem/internal/ops"
	"tandem/internal/server/api"
)

// Faults of this package.
var (
	Unreachable = fault.Define("remote.unreachable", fault.Failed,
		"Check --server or TANDEM_SERVER, and that `tandem serve` runs there. A request that was sent may have been carried out: see `tandem runs list`.")
	NotTandem = fault.Define("remote.not_tandem", fault.Failed, "Check --server or TANDEM_SERVER, and any proxy in front of the server.")
)

// A Client is one person's connection to a server.
type Client struct {
	ops.Service
	URL  string       // without a slash at its end
	HTTP *http.Client // it adds the token, and follows no redirect
}

type bearer struct {
	*http.Transport
	token string
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.token)
	return b.Transport.RoundTrip(r)
}

// New prepares a client, and connects to nothing. caFile, if not "", holds the only authorities to trust.
func New(address, token, caFile string) (*Client, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, fault.Usage.New("the server's address must look like https://HOST:8750 or http://127.0.0.1:8750")
	}
	if token = strings.TrimSpace(token); token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, access.Unknown.New("using the server at %s needs a token", u.Host)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DialContext = (&net.Dialer{Timeout: 5 * time.Second}).DialContext
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if err != nil || !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fault.Usage.New("no certificate can be read from %s", caFile).WithHint("TANDEM_CA_FILE must name a PEM file.")
		}
	}
	c := &Client{URL: strings.TrimRight(u.String(), "/"), HTTP: &http.Client{Transport: bearer{transport, token},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
	c.Service = ops.Through(wire{c})
	return c, nil
}

// segment makes any text one part of a path, even text that a server would tidy away.
func segment(text string) string {
	if text == "" {
		return "%20"
	}
	return strings.ReplaceAll(url.PathEscape(text), ".", "%2E")
}

type request struct {
	method, path string
	query        url.Values
	header       http.Header
	body         any
}

// do returns a successful response. It waits out a limit on the rate, for which nothing was done.
func (c *Client) do(ctx context.Context, r request) (*http.Response, error) {
	var body []byte
	if r.body != nil {
		var err error
		if body, err = json.Marshal(r.body); err != nil {
			return nil, fault.Usage.New("the request cannot be written as JSON: %w", err)
		}
	}
	for tries := 1; ; tries++ {
		sent, err := http.NewRequestWithContext(ctx, r.method, strings.TrimSuffix(c.URL+r.path+"?"+r.query.Encode(), "?"), bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		sent.Header.Set("Content-Type", "application/json")
		maps.Copy(sent.Header, r.header)
		response, err := c.HTTP.Do(sent)
		if err != nil {
			return nil, c.lost(ctx, err)
		}
		if response.StatusCode/100 == 2 {
			return response, nil
		}
		err = c.refusal(response)
		_ = response.Body.Close()
		if response.StatusCode != http.StatusTooManyRequests || tries == 4 || !pause(ctx, time.Second) {
			return nil, err
		}
	}
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func (c *Client) lost(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	lost := Unreachable.New("no answer from %s: %w", c.URL, err)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return lost.WithHint("If your site has its own certificate authority, name its PEM file in TANDEM_CA_FILE.")
	}
	return lost
}

func (c *Client) refusal(response *http.Response) error {
	var p api.Problem
	if json.NewDecoder(io.LimitReader(response.Body, 16<<20)).Decode(&p) == nil && p.Code != "" && p.Kind != "" {
		return p.Fault()
	}
	if response.StatusCode >= http.StatusBadGateway { // a proxy, whose server is down
		return Unreachable.New("%s answered with status %d", c.URL, response.StatusCode)
	}
	return NotTandem.New("%s answered with status %d, and not as Tandem would", c.URL, response.StatusCode)
}
