package access

import (
	"context"
	"fmt"
	"strings"
	"time"

	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store"
)

// NewToken describes a token to create.
type NewToken struct {
	Name    string  `json:"name" minLength:"1" maxLength:"100" doc:"The person whom it identifies."`
	Role    Role    `json:"role" enum:"viewer,agent,operator,admin"`
	Seconds float64 `json:"expires_in,omitempty" minimum:"0" maximum:"3153600000" doc:"Its life in seconds. By default it lasts until it is revoked."`
}

// A TokenFilter picks tokens: by default, all the live ones.
type TokenFilter struct {
	All    bool  `query:"all" doc:"Revoked and expired ones too."`
	Before int64 `query:"before" minimum:"0" doc:"Only items whose seq is lower."`
	Limit  int   `query:"limit" default:"100" minimum:"1" maximum:"1000"`
}

// Checked returns the description with its role in lower case, or says what is wrong with it.
func (t NewToken) Checked() (NewToken, error) {
	role := Role(strings.ToLower(string(t.Role)))
	if !Admin.Includes(role) {
		return t, fault.Usage.New("the role is %.40q, but must be viewer, agent, operator or admin", t.Role)
	}
	if !(t.Seconds >= 0 && t.Seconds <= 100*365*24*3600) {
		return t, fault.Usage.New("a token's life must be from 0 to 100 years")
	}
	t.Role = role
	return t, CheckName(t.Name)
}

// Create makes a personal token from a description that has been checked.
func (k *Keys) Create(ctx context.Context, by run.Person, wanted NewToken) (t Issued, err error) {
	var life time.Duration
	if wanted.Seconds > 0 {
		life = max(time.Millisecond, time.Duration(wanted.Seconds*float64(time.Second)))
	}
	err = k.DB.Write(ctx, func(tx *store.Tx) error {
		t, err = issue(tx, by, KindPersonal, wanted.Name, wanted.Role, life)
		return err
	})
	_ = k.Refresh(ctx) // a server tries again
	return t, err
}

// List returns tokens, newest first.
func (k *Keys) List(ctx context.Context, f TokenFilter) ([]Token, error) {
	var where store.Where
	where.If(!f.All, `revoked_at = 0 AND (expires_at = 0 OR expires_at > ?)`, time.Now())
	where.If(f.Before > 0, `seq < ?`, f.Before)
	query := where.String() + ` ORDER BY seq DESC` + where.Limit(f.Limit)
	return selectTokens(k.DB.Read(ctx), query, where.Args...)
}

// Revoke ends the token with that id or, if there is none, every token with that name. Their sessions end with them.
func (k *Keys) Revoke(ctx context.Context, by run.Person, idOrName string) (revoked []Token, err error) {
	err = k.DB.Write(ctx, func(tx *store.Tx) error {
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
				err = gate.Audit(tx, by, "token.revoked", "", fmt.Sprintf("%s token %s of %s", t.Kind, t.ID, t.Name), t)
			}
		}
		return err
	})
	_ = k.Refresh(ctx) // a server tries again
	return revoked, err
}
