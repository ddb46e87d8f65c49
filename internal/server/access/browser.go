package access

import (
	"cmp"
	"context"
	"time"

	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store"
)

// WallLife is how long a viewer's session lasts, since a wall screen has nobody to log it in each shift.
const WallLife = 30 * 24 * time.Hour

// Link returns the secret of a login link for by, as admin, whatever tokens there are.
func (k *Keys) Link(ctx context.Context, by run.Person) (secret string, err error) {
	err = k.DB.Write(ctx, func(tx *store.Tx) error {
		link, err := issue(tx, by, KindLink, by.Name, Admin, LinkLife)
		secret = link.Secret
		return err
	})
	return secret, err
}

// LogIn exchanges a personal token for a session, so that no browser keeps the token itself.
// The session ends with that token, at the latest.
func (k *Keys) LogIn(ctx context.Context, secret string) (session Issued, err error) {
	find := func(from store.Reader) (Token, error) {
		found, err := selectTokens(from, ` WHERE hash = $1 AND kind = $2`, hash(secret), KindPersonal)
		if err != nil {
			return Token{}, err
		}
		if len(found) == 0 || !found[0].Live() {
			return Token{}, Unknown.New("this token is unknown here, has expired or was revoked").
				WithHint("An admin makes one with `tandem tokens create NAME --role ROLE`.")
		}
		return found[0], nil
	}
	if _, err := find(k.DB.Read(ctx)); err != nil { // a stranger must not be able to take the write lock
		return session, err
	}
	err = k.DB.Write(ctx, func(tx *store.Tx) error {
		personal, err := find(tx)
		if err != nil {
			return err
		}
		life := SessionLife
		if personal.Role == Viewer {
			life = WallLife
		}
		if !personal.Expires.IsZero() {
			life = max(time.Millisecond, min(life, personal.Expires.Sub(tx.Now)))
		}
		if session, err = issue(tx, personal.identity().Person, KindSession, personal.Name, personal.Role, life); err != nil {
			return err
		}
		session.Parent = personal.ID
		return tx.Exec(`UPDATE tokens SET parent = $2 WHERE id = $1`, session.ID, personal.ID)
	})
	return session, err
}

// LogOut ends a session. Any other secret is left as it is.
func (k *Keys) LogOut(ctx context.Context, secret string) error {
	err := k.DB.Write(ctx, func(tx *store.Tx) error {
		found, err := selectTokens(tx, ` WHERE hash = $1 AND kind = $2 AND revoked_at = 0`, hash(secret), KindSession)
		if err != nil || len(found) == 0 {
			return err
		}
		t := found[0]
		t.Revoked = tx.Now
		return cmp.Or(tx.Exec(`UPDATE tokens SET revoked_at = $2 WHERE id = $1`, t.ID, tx.Now),
			gate.Audit(tx, t.identity().Person, "token.revoked", "", t.Name+" logged out of session "+t.ID, t))
	})
	if err == nil {
		k.known.Delete(hash(secret))
	}
	return err
}
