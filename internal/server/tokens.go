package server

import (
	"context"
	"net/http"

	"tandem/internal/server/access"
)

func (s *Server) addTokens() {
	answer(s, op{at: "GET /api/v1/me", id: "get-me", role: access.Viewer, tag: "access", says: "See who the server takes you for"},
		func(_ context.Context, c caller, _ *nothing) (access.Identity, error) { return c.Identity, nil })
	route(s, op{at: "GET /api/v1/tokens", id: "list-tokens", role: access.Admin, tag: "access", says: "List tokens, newest first"},
		func(ctx context.Context, c caller, in *struct {
			Paging
			All bool `query:"all" doc:"Revoked and expired ones too."`
		}) (*page[access.Token], error) {
			found, err := c.Tokens(ctx, access.TokenFilter{All: in.All, Before: in.Before, Limit: in.Limit + 1})
			return pageOf(c, found, in.Limit, "before", func(t access.Token) int64 { return t.Seq }), err
		})
	examples(answer(s, op{at: "POST /api/v1/tokens", id: "create-token", role: access.Admin, tag: "access", says: "Create a token", status: http.StatusCreated,
		more: "The secret is shown only now. Under `second_person` this makes only viewers' tokens and your own."},
		func(ctx context.Context, c caller, in *document[access.NewToken]) (access.Issued, error) {
			issued, err := c.CreateToken(ctx, in.Body)
			_ = s.keys.Refresh(ctx) // Serve tries again
			return issued, err
		}), "An operator", `{"name": "ada", "role": "operator"}`)
	answer(s, op{at: "DELETE /api/v1/tokens/{id}", id: "revoke-token", role: access.Admin, tag: "access", says: "Revoke a token",
		more: "Given a person's name in place of an id, it revokes all of theirs."},
		func(ctx context.Context, c caller, in *byID) ([]access.Token, error) {
			revoked, err := c.Revoke(ctx, in.ID)
			_ = s.keys.Refresh(ctx) // Serve tries again
			return revoked, err
		})
}
