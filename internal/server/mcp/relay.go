package mcp

import (
	"context"
	"io"
	"net/http"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"tandem/internal/agent"
)

// Relay offers the tools of a server's /mcp to one client, until it leaves or ctx ends. web carries the token.
// Each call connects afresh, so a server that has restarted costs only the calls made meanwhile.
func Relay(ctx context.Context, endpoint string, web *http.Client, version string, in io.Reader, out io.Writer) error {
	client := sdk.NewClient(&sdk.Implementation{Name: "tandem", Version: version}, nil)
	connect := func(ctx context.Context) (*sdk.ClientSession, error) {
		return client.Connect(ctx, &sdk.StreamableClientTransport{Endpoint: endpoint, HTTPClient: web, DisableStandaloneSSE: true, MaxRetries: -1}, nil)
	}
	forward := func(ctx context.Context, call *sdk.CallToolParamsRaw) (*sdk.CallToolResult, error) {
		far, err := connect(ctx)
		if err != nil {
			return nil, err
		}
		defer far.Close()
		params := &sdk.CallToolParams{Name: call.Name}
		if len(call.Arguments) > 0 {
			params.Arguments = call.Arguments
		}
		return far.CallTool(ctx, params)
	}
	far, err := connect(ctx)
	if err != nil {
		return err
	}
	offered, err := far.ListTools(ctx, nil)
	if _ = far.Close(); err != nil {
		return err
	}
	server := newServer(version)
	for _, tool := range offered.Tools {
		server.AddTool(tool, func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			result, err := forward(ctx, request.Params)
			if err != nil {
				return &sdk.CallToolResult{IsError: true, Content: []sdk.Content{&sdk.TextContent{Text: agent.Failure(err).Text()}}}, nil
			}
			return &sdk.CallToolResult{IsError: result.IsError, Content: result.Content}, nil
		})
	}
	return converse(ctx, server, in, out)
}
