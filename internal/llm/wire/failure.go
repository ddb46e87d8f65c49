package wire

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"tandem/internal/llm"
)

func unanswered(err error, sent bool) *llm.Failure {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return &llm.Failure{Err: llm.Unreachable.New("no answer: %v", err), Retryable: !untrusted && !errors.Is(err, http.ErrSchemeMismatch), Unbilled: !sent}
}

// A complaint is a server's error, in whichever shape it came.
type complaint struct {
	message string
	kind    string // its type, code and status
	status  int    // if the body gives one
}

// complaintIn reports whether data is an error object. If it is not, the complaint is its text.
func complaintIn(data []byte) (complaint, bool) {
	var parsed any
	_ = json.Unmarshal(data, &parsed) // what is not JSON is quoted as it stands
	if list, ok := parsed.([]any); ok && len(list) > 0 {
		parsed = list[0] // Gemini
	}
	object, _ := parsed.(map[string]any)
	is := object["object"] == "error" || object["type"] == "error"
	switch inner := object["error"].(type) {
	case map[string]any:
		object, is = inner, true
	case string:
		if inner != "" {
			return complaint{message: inner}, true
		}
	}
	message, _ := object["message"].(string)
	status, _ := strconv.Atoi(fmt.Sprint(object["code"]))
	return complaint{cmp.Or(message, string(data)), fmt.Sprint(object["type"], " ", object["code"], " ", object["status"]), status}, is
}

func (c complaint) mentions(phrases ...string) bool {
	said := strings.ToLower(c.kind + " " + c.message)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, phrase) })
}

// failure classifies a complaint that came with an HTTP status, or with 0 in mid-stream.
func (c complaint) failure(status int) *llm.Failure {
	code, retry := llm.BadRequest, false
	switch status = cmp.Or(status, c.status); {
	case status == http.StatusPaymentRequired || c.mentions("insufficient_quota", "billing_error", "billing_hard_limit", "credit balance", "budget_exceeded", "api usage limits"):
		code = llm.NoCredit
	case status == http.StatusRequestEntityTooLarge || c.mentions("request too large") || status != http.StatusTooManyRequests &&
		c.mentions("context_length", "context length", "context size", "context window", "context limit", "prompt is too long", "maximum number of tokens allowed"):
		code = llm.TooLong
	case status == http.StatusUnauthorized || status == http.StatusForbidden || c.mentions("authentication_error", "permission_error", "api key not valid"):
		code = llm.Denied
	case c.mentions("content_filter", "policy_violation", "bio_policy"):
		code = llm.Withheld
	case status == http.StatusRequestTimeout || status == http.StatusConflict || status == http.StatusTooManyRequests || status >= 500 && status != http.StatusNotImplemented,
		status == 0 && !c.mentions("invalid_", "not_found"):
		code, retry = llm.Busy, true
	}
	failure := &llm.Failure{Err: code.New("%s", c.message), Retryable: retry}
	switch {
	case code == llm.BadRequest && c.mentions("v1/responses"):
		failure.Err = failure.Err.WithHint(`Set protocol = "responses" in this model's table in tandem.toml.`)
	case code == llm.BadRequest && c.mentions("reasoning_effort", "reasoning.effort"):
		failure.Err = failure.Err.WithHint("Take reasoning_effort out of this model's extra in tandem.toml, or give one that the model has.")
	}
	return failure
}

// Complaint is the failure that an object with an "error" reports in mid-stream.
func Complaint(object []byte) *llm.Failure {
	said, _ := complaintIn(object)
	return said.failure(0)
}

func refusal(response *http.Response, body []byte) *llm.Failure {
	status := response.StatusCode
	said, is := complaintIn(body)
	switch {
	case status/100 == 3:
		return &llm.Failure{Err: llm.BadRequest.New("the server redirects (%d), and Tandem does not follow", status).WithHint("Set base_url to the server's final address."), Unbilled: true}
	case status/100 == 2 && is:
		return said.failure(0)
	case status/100 == 2:
		return &llm.Failure{Err: llm.BadRequest.New("the answer is not a stream of events: %s", said.message)}
	}
	said.message = fmt.Sprintf("HTTP %d: %s", status, cmp.Or(said.message, http.StatusText(status)))
	failure := said.failure(status)
	failure.RetryAfter = retryAfter(response.Header)
	failure.Retryable = failure.Retryable && response.Header.Get("X-Should-Retry") != "false"
	// A gateway that gave up waiting cannot say that the model did no work. 524 is Cloudflare's.
	failure.Unbilled = status != http.StatusBadGateway && status != http.StatusGatewayTimeout && status != 524
	return failure
}

func retryAfter(header http.Header) time.Duration {
	const year = 365 * 24 * 3600
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil && ms >= 0 {
		return time.Duration(min(ms, year*1000) * float64(time.Millisecond))
	}
	if seconds, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds, year) * float64(time.Second))
	}
	when, err := http.ParseTime(header.Get("Retry-After"))
	if err != nil {
		return 0
	}
	if now, err := http.ParseTime(header.Get("Date")); err == nil {
		return max(when.Sub(now), 0) // by the server's clock, which ours may not match
	}
	return max(time.Until(when), 0)
}
