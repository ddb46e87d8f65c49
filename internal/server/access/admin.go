package access

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"tandem/internal/app"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/store"
)

// A Service is Tandem with the care of its tokens, here or through a server.
type Service interface {
	app.Service
	CreateToken(ctx context.Context, wanted NewToken) (Issued, error)
	// Tokens lists them, newest first.
	Tokens(ctx context.Context, filter TokenFilter) ([]Token, error)
	// Revoke ends the token with that id or, if there is none, every token with that name. Their sessions end with them.
	Revoke(ctx context.Context, idOrName string) ([]Token, error)
}

// NewToken describes a token to create.
type NewToken struct {
	Name    string  `json:"name" minLength:"1" maxLength:"100" doc:"The person whom it identifies."`
	Role    Role    `json:"role" enum:"viewer,agent,operator,admin"`
	Seconds float64 `json:"expires_in,omitempty" minimum:"0" maximum:"3153600000" doc:"Its life in seconds. By default it lasts until it is revoked."`
}

// A TokenFilter picks tokens: by default, all the live ones.
type TokenFilter struct {
	All    bool  // revoked and expired ones too
	Before int64 // a Seq, for paging
	Limit  int
}

// CreateToken implements Service.
//
// Whoever can make a token in another's name can be both people of an approval. So under
// second_person only the host's own terminal may, whose user could switch the rule off anyway.
func (s Session) CreateToken(ctx context.Context, wanted NewToken) (t Issued, err error) {
	if err := s.Need(Admin, "create tokens"); err != nil {
		return t, err
	}
	role, db := Role(strings.ToLower(string(wanted.Role))), s.inner.DB
	if !Admin.Includes(role) {
		return t, fault.Usage.New("the role is %.40q, but must be viewer, agent, operator or admin", wanted.Role)
	}
	if err := CheckName(wanted.Name); err != nil {
		return t, err
	}
	if !(wanted.Seconds >= 0 && wanted.Seconds <= 100*365*24*3600) {
		return t, fault.Usage.New("a token's life must be from 0 to 100 years")
	}
	own := s.Verified && strings.EqualFold(wanted.Name, s.Name)
	if s.inner.Config.Approval.SecondPerson && !s.atHost && !own && role != Viewer {
		refusal := gate.SecondPerson.New("approval.second_person is set, so %s cannot make an %s token for %s", s.Name, role, wanted.Name).
			WithHint("Run `tandem tokens create` on the server's host, without a token.")
		return t, errors.Join(refusal, db.Write(ctx, func(tx *store.Tx) error {
			return gate.Audit(tx, s.Person, "token.refused", "", refusal.Message, wanted)
		}))
	}
	var life time.Duration
	if wanted.Seconds > 0 {
		life = max(time.Millisecond, time.Duration(wanted.Seconds*float64(time.Second)))
	}
	err = db.Write(ctx, func(tx *store.Tx) error {
		t, err = issue(tx, s.Person, KindPersonal, wanted.Name, role, life)
		return err
	})
	return t, err
}

// Tokens implements Service.
func (s Session) Tokens(ctx context.Context, f TokenFilter) ([]Token, error) {
	if err := s.Need(Admin, "list tokens"); err != nil {
		return nil, err
	}
	var where store.Where
	where.If(!f.All, `revoked_at = 0 AND (expires_at = 0 OR expires_at > ?)`, time.Now())
	where.If(f.Before > 0, `seq < ?`, f.Before)
	query := where.String() + ` ORDER BY seq DESC` + where.Limit(f.Limit)
	return selectTokens(s.inner.DB.Read(ctx), query, where.Args...)
}

// Revoke implements Service.
func (s Session) Revoke(ctx context.Context, idOrName string) (revoked []Token, err error) {
	if err := s.Need(Admin, "revoke tokens"); err != nil {
		return nil, err
	}
	err = s.inner.DB.Write(ctx, func(tx *store.Tx) error {
		all, err := selectTokens(tx, ` WHERE revoked_at = 0 ORDER BY seq DESC`)
		for _, t := range all {
			if strings.EqualFold(t.ID, idOrName) {
				revoked = []Token{t}
				break
			}
			if strings.EqualFold(t.Name, idOrName) {
				revoked = append(revoked, t)
			}
		}
		if err == nil && len(revoked) == 0 {
			return NoToken.New("no token in force has the id or name %.100q", idOrName)
		}
		for i := 0; i < len(revoked) && err == nil; i++ {
			t := &revoked[i]
			t.Revoked = tx.Now
			if err = tx.Exec(`UPDATE tokens SET revoked_at = $2 WHERE id = $1 OR parent = $1 AND revoked_at = 0`, t.ID, tx.Now); err == nil {
				err = gate.Audit(tx, s.Person, "token.revoked", "", fmt.Sprintf("%s token %s of %s", t.Kind, t.ID, t.Name), t)
			}
		}
		return err
	})
	return revoked, err
}
