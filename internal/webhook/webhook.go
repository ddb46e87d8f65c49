// Package webhook posts JSON to the address that a table of the config names, signed if it has a secret.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"

	"tandem/internal/config"
)

// A Hook is one address.
type Hook struct {
	url, secret string
	client      http.Client
}

// New reads the table with a given key. It returns nil if that names no address.
func New(key string, c config.Webhook) (*Hook, error) {
	w := &Hook{url: c.URL, secret: os.Getenv(c.SecretEnv), client: http.Client{Timeout: 10 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
	if c.URLEnv != "" {
		w.url = os.Getenv(c.URLEnv)
		if u, err := url.Parse(w.url); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, fmt.Errorf("%s.url_env names %s, which must hold an http:// or https:// URL", key, c.URLEnv)
		}
	}
	if w.url == "" {
		return nil, nil
	}
	if c.SecretEnv != "" && w.secret == "" {
		return nil, fmt.Errorf("%s.secret_env names %s, which is not set", key, c.SecretEnv)
	}
	return w, nil
}

// Post fails unless the answer is a success.
func (w *Hook) Post(ctx context.Context, message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if w.secret != "" {
		mac := hmac.New(sha256.New, []byte(w.secret))
		mac.Write(body)
		request.Header.Set("X-Tandem-Signature", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	}
	response, err := w.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // without the URL, which may be a secret
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	return nil
}
