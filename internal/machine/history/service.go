package history

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"tandem/internal/fault"
)

// ServiceFailed is the fault of a service that cannot be reached, says no, or answers nonsense.
var ServiceFailed = fault.Define("history.service_failed", fault.Failed, "Check the service's url in tandem.toml, and that the service is up.")

const (
	patience     = 2 * time.Minute // for one request and its whole reply
	largestReply = 64 << 20        // bytes, of a reply that is read in one piece
)

func baseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, BadSource.New("a service's url must start with http:// or https://")
	}
	return u, nil
}

// newRequest addresses path on a service. Root is the service's usual prefix, which
// is added unless the address has a path of its own.
func newRequest(ctx context.Context, method, address, root, path string, query url.Values, body io.Reader) (*http.Request, error) {
	u, err := baseURL(address)
	if err != nil {
		return nil, err
	}
	if strings.Trim(u.Path, "/") == "" {
		u = u.JoinPath(root)
	}
	u = u.JoinPath(path)
	u.RawQuery = query.Encode()
	return http.NewRequestWithContext(ctx, method, u.String(), body)
}

// A refusal is a reply whose status is not a success.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return strconv.Quote(r.text) }

// exchange sends the request, and hands the body of a successful reply to read.
func exchange(request *http.Request, read func(io.Reader) error) error {
	client := http.Client{Timeout: patience}
	if request.Method == http.MethodPut { // a redirect would turn it into a GET, which may seem to succeed
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	request.Header.Set("Accept", "application/json")
	place := request.URL.Host + request.URL.Path
	reply, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return ServiceFailed.New("%s did not answer: %w", place, failed.Err)
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		said, _ := io.ReadAll(io.LimitReader(reply.Body, 300)) // the status is the fault; this only adds to it
		text := strings.TrimSpace(reply.Status + " " + strings.Join(strings.Fields(string(said)), " "))
		return ServiceFailed.New("%s answered %w", place, &refusal{reply.StatusCode, text})
	}
	err = read(reply.Body)
	if _, known := errors.AsType[*fault.Error](err); err != nil && !known {
		return ServiceFailed.New("the reply from %s cannot be read: %w", place, err)
	}
	return err
}

func exchangeJSON(request *http.Request, into any) error {
	return exchange(request, func(body io.Reader) error {
		return json.NewDecoder(http.MaxBytesReader(nil, io.NopCloser(body), largestReply)).Decode(into)
	})
}

// A serviceTime is a time in a reply: a number since 1970, or text that is in UTC unless it says otherwise.
type serviceTime struct{ time.Time }

func (t *serviceTime) UnmarshalJSON(data []byte) (err error) {
	text := textOf(data)
	if moment, ok := epochTime(text); ok {
		t.Time = moment
	} else if s, ok := findStamp(text, alone()); ok {
		t.Time, err = s.time(time.Now().UTC(), unknownOrder)
	}
	return err
}
