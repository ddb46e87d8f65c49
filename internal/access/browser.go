package access

import (
	"cmp"
	"context"
	"time"

	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store"
)

const (
	linkLife    = time.Hour
	sessionLife = 12 * time.Hour
	wallLife    = 30 * 24 * time.Hour // a viewer's session, since a wall screen has nobody to log it in each shift
)

// Link returns the secret of a login link for by, as admin, whatever tokens there are.
func (k *Keys) Link(ctx context.Context, by run.Person) (secret string, err error) {
	err = k.DB.Write(ctx, func(tx *store.Tx) error {
		link, err := issue(tx, by, KindLink, by.Name, Admin, linkLife)
		secret = link.Secret
		return err
	})
	return secret, err
}

// FirstLink returns the secret of a login link for by, as admin, and voids any earlier one.
// Once the store has had a personal token it returns "".
func (k *Keys) FirstLink(ctx context.Context, by run.Person) (secret string, err error) {
	err = k.DB.Write(ctx, func(tx *store.Tx) error {
		if err := tx.Exec(`UPDATE tokens SET revoked_at = $2 WHERE kind = $1 AND revoked_at = 0`, KindLink, tx.Now); err != nil {
			return err
		}
		if personal, err := selectTokens(tx, ` WHERE kind = $1 LIMIT 1`, KindPersonal); err != nil || len(personal) > 0 {
			return err
		}
		link, err := issue(tx, by, KindLink, by.Name, Admin, linkLife)
		secret = link.Secret
		return err
	})
	return secret, err
}

// exchange has begin make a session of a live token of one kind, and is refused if the secret is no such token's.
func (k *Keys) exchange(ctx context.Context, secret, kind string, refusal error, begin func(*store.Tx, Token) (Issued, error)) (session Issued, err error) {
	find := func(from store.Reader) (Token, error) {
		found, err := selectTokens(from, ` WHERE hash = $1 AND kind = $2`, hash(secret), kind)
		if err != nil || len(found) == 0 || !found[0].Live() {
			return Token{}, cmp.Or(err, refusal)
		}
		return found[0], nil
	}
	if _, err := find(k.DB.Read(ctx)); err != nil { // a stranger must not be able to take the write lock
		return session, err
	}
	err = k.DB.Write(ctx, func(tx *store.Tx) error {
		t, err := find(tx)
		if err == nil {
			session, err = begin(tx, t)
		}
		return err
	})
	return session, err
}

// Redeem uses up a login link, and returns a session.
func (k *Keys) Redeem(ctx context.Context, secret string) (Issued, error) {
	refusal := Unknown.New("this login link has been used, has expired, or was never valid").
		WithHint("On the server's host, run `tandem tokens create NAME --role admin`.")
	return k.exchange(ctx, secret, KindLink, refusal, func(tx *store.Tx, link Token) (Issued, error) {
		if err := tx.Exec(`UPDATE tokens SET revoked_at = $2 WHERE id = $1`, link.ID, tx.Now); err != nil {
			return Issued{}, err
		}
		return issue(tx, link.identity().Person, KindSession, link.Name, link.Role, sessionLife)
	})
}

// LogIn exchanges a personal token for a session, so that no browser keeps the token itself.
// The session ends with that token, at the latest.
func (k *Keys) LogIn(ctx context.Context, secret string) (Issued, error) {
	refusal := Unknown.New("this token is unknown here, has expired or was revoked").
		WithHint("An admin makes one with `tandem tokens create NAME --role ROLE`.")
	return k.exchange(ctx, secret, KindPersonal, refusal, func(tx *store.Tx, personal Token) (Issued, error) {
		life := sessionLife
		if personal.Role == Viewer {
			life = wallLife
		}
		if !personal.Expires.IsZero() {
			life = max(time.Millisecond, min(life, personal.Expires.Sub(tx.Now)))
		}
		session, err := issue(tx, personal.identity().Person, KindSession, personal.Name, personal.Role, life)
		if session.Parent = personal.ID; err != nil {
			return session, err
		}
		return session, tx.Exec(`UPDATE tokens SET parent = $2 WHERE id = $1`, session.ID, personal.ID)
	})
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
