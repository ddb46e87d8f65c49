package ops

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"tandem/internal/access"
	"tandem/internal/gate"
)

var _ = define(Info{At: "GET /api/v1/me", ID: "get-me", Role: access.Viewer, Tag: "access", Says: "See who the server takes you for"},
	func(_ context.Context, s Session, _ Nothing) (access.Identity, error) { return s.Identity(), nil })

var listTokens = define(Info{At: "GET /api/v1/tokens", ID: "list-tokens", Role: access.Admin, Tag: "access", Says: "List tokens, newest first", Paged: true},
	func(ctx context.Context, s Session, filter access.TokenFilter) ([]access.Token, error) {
		return s.Keys.List(ctx, filter)
	})

// Tokens lists them, newest first.
func (s Service) Tokens(ctx context.Context, filter access.TokenFilter) ([]access.Token, error) {
	return listTokens.Call(ctx, s, filter)
}

// Whoever can make a token in another's name can be both people of an approval. So under
// second_person only the host's own terminal may, whose user could switch the rule off anyway.
var createToken = define(Info{At: "POST /api/v1/tokens", ID: "create-token", Role: access.Admin, Tag: "access", Status: http.StatusCreated,
	Says: "Create a token", More: "The secret is shown only now. Under `second_person` this makes only viewers' tokens and your own.",
	Examples: []string{"An operator", `{"name": "ada", "role": "operator"}`}},
	func(ctx context.Context, s Session, in Document[access.NewToken]) (access.Issued, error) {
		wanted, err := in.Body.Checked()
		if err != nil {
			return access.Issued{}, err
		}
		own := s.By.Verified && strings.EqualFold(wanted.Name, s.By.Name)
		if s.Config.Approval.SecondPerson && !s.AtHost && !own && wanted.Role != access.Viewer {
			refusal := gate.SecondPerson.New("approval.second_person is set, so %s cannot make an %s token for %s", s.By.Name, wanted.Role, wanted.Name).
				WithHint("Run `tandem tokens create` on the server's host, without a token.")
			return access.Issued{}, errors.Join(refusal, s.Record(ctx, "token.refused", refusal.Message, wanted))
		}
		return s.Keys.Create(ctx, s.By, wanted)
	})

// CreateToken makes a person's token.
func (s Service) CreateToken(ctx context.Context, wanted access.NewToken) (access.Issued, error) {
	return createToken.Call(ctx, s, Document[access.NewToken]{wanted})
}

var revokeToken = define(Info{At: "DELETE /api/v1/tokens/{id}", ID: "revoke-token", Role: access.Admin, Tag: "access", Says: "Revoke a token",
	More: "Given a person's name in place of an id, it revokes all of theirs."},
	func(ctx context.Context, s Session, in ByID) ([]access.Token, error) {
		return s.Keys.Revoke(ctx, s.By, in.ID)
	})

// Revoke ends a token, or all of a person's.
func (s Service) Revoke(ctx context.Context, idOrName string) ([]access.Token, error) {
	return revokeToken.Call(ctx, s, ByID{idOrName})
}
