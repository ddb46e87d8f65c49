// Package openai speaks the Chat Completions and Responses APIs, to OpenAI and every compatible server.
package openai

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"tandem/internal/llm"
	"tandem/internal/llm/wire"
)

// New returns the provider for an endpoint.
func New(endpoint llm.Endpoint) llm.Provider { return provider{endpoint} }

type provider struct{ llm.Endpoint }

type object = map[string]any

// referred holds the models whose server has sent Tandem from Chat Completions to Responses.
// The name of a deployment need not say which model it is.
var referred sync.Map

// Models that Chat Completions does not serve, or serves with no tools while they reason.
var (
	onlyResponses    = regexp.MustCompile(`^(gpt-[5-9]|o\d).*-(pro|codex)`)
	reasonsByDefault = regexp.MustCompile(`^gpt-(5\.[6-9]|[6-9])`)
)

func (p provider) Send(ctx context.Context, request llm.Request, stream func(string)) (llm.Reply, error) {
	return wire.Negotiate(p.Model, request, func(attempt wire.Attempt) (llm.Reply, error) {
		if !p.needsResponses() {
			reply, err := p.chat(ctx, attempt, stream)
			if p.Protocol != "" || !wire.Refused(err, "v1/responses") {
				return reply, err
			}
			referred.Store([2]string{p.BaseURL, p.Model}, true)
		}
		return p.responses(ctx, attempt, stream)
	})
}

func (p provider) needsResponses() bool {
	if p.Protocol != "" {
		return p.Protocol == "responses"
	}
	_, wasReferred := referred.Load([2]string{p.BaseURL, p.Model})
	return wasReferred || onlyResponses.MatchString(p.Model) || reasonsByDefault.MatchString(p.Model) && p.Extra["reasoning_effort"] != "none"
}

// post starts a request to a path under the endpoint's base.
func (p provider) post(path string) (wire.Post, error) {
	address, err := wire.Address(cmp.Or(p.BaseURL, "https://api.openai.com/v1"), "chat/completions")
	if err != nil {
		return wire.Post{}, err
	}
	base := strings.TrimSuffix(strings.TrimSuffix(address.Path, "/chat/completions"), "/responses")
	if root, _, deployed := strings.Cut(base, "/openai/deployments/"); deployed && path == "responses" {
		base = root + "/openai" // Azure takes the deployment from the body there
	}
	address.Path = base + "/" + path
	headers := map[string]string{}
	if p.APIKey != "" && isAzure(address) {
		headers["api-key"] = p.APIKey
	} else if p.APIKey != "" {
		headers["Authorization"] = "Bearer " + p.APIKey
	}
	return wire.Post{Endpoint: p.Endpoint, URL: address, Headers: headers, Fields: object{"model": p.Model, "stream": true}}, nil
}

func under(address *url.URL, domain string) bool {
	return strings.HasSuffix(strings.ToLower(address.Hostname()), "."+domain)
}

func isAzure(address *url.URL) bool {
	return under(address, "azure.com") || under(address, "azure.us") || under(address, "azure-api.net") || address.Query().Has("api-version")
}
