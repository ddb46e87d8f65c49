package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"sync"
	"time"

	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store"
)

// Prefix starts every secret, so that people and scanners can tell what it is.
const Prefix = "tdm_"

// The kinds of token.
const (
	KindPersonal = "personal"
	KindLink     = "link"    // a one-time login link
	KindSession  = "session" // the cookie that a link or a personal token is exchanged for
)

// storePatience is how long a stop waits for the store to confirm a token that is remembered.
const storePatience = 200 * time.Millisecond

// A Token is what is kept about a secret.
type Token struct {
	ID        string    `json:"id"`
	Seq       int64     `json:"seq"`
	Kind      string    `json:"kind" enum:"personal,link,session"`
	Name      string    `json:"name" doc:"The person."`
	Role      Role      `json:"role" enum:"viewer,agent,operator,admin"`
	Parent    string    `json:"parent,omitempty" doc:"The personal token that a session was started with."`
	CreatedBy string    `json:"created_by"`
	Created   time.Time `json:"created"`
	Expires   time.Time `json:"expires,omitzero"`
	Revoked   time.Time `json:"revoked,omitzero"`

	hash string
}

// Issued is a new token with its secret, which cannot be had again.
type Issued struct {
	Token
	Secret string `json:"token"`
}

// Live reports whether the token is neither revoked nor expired.
func (t Token) Live() bool {
	return t.Revoked.IsZero() && (t.Expires.IsZero() || time.Now().Before(t.Expires))
}

// Whoever opens a login link has only shown that they can read the server's output, so they are not verified.
func (t Token) identity() Identity {
	return Identity{run.Person{Name: t.Name, Login: "token " + t.ID, Verified: t.Kind == KindPersonal || t.Parent != ""}, t.Role}
}

// A secret has 130 random bits, so a fast hash without salt is enough.
func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

func selectTokens(from store.Reader, where string, args ...any) ([]Token, error) {
	return store.All(from, func(t *Token) []any {
		return []any{&t.ID, &t.Seq, &t.hash, &t.Kind, &t.Name, &t.Role, &t.Parent, &t.CreatedBy, store.Time(&t.Created), store.Time(&t.Expires), store.Time(&t.Revoked)}
	}, `SELECT id, seq, hash, kind, name, role, parent, created_by, created_at, expires_at, revoked_at FROM tokens`+where, args...)
}

func issue(tx *store.Tx, by run.Person, kind, name string, role Role, life time.Duration) (t Issued, err error) {
	t = Issued{Token{ID: store.NewID("k"), Kind: kind, Name: name, Role: role, CreatedBy: by.Name, Created: tx.Now}, Prefix + strings.ToLower(rand.Text())}
	if life > 0 {
		t.Expires = tx.Now.Add(life).Truncate(time.Millisecond)
	}
	t.Seq, err = store.Scalar[int64](tx, `INSERT INTO tokens (id, seq, hash, kind, name, role, created_by, created_at, expires_at)
		VALUES ($1, (SELECT COALESCE(MAX(seq), 0) + 1 FROM tokens), $2, $3, $4, $5, $6, $7, $8) RETURNING seq`,
		t.ID, hash(t.Secret), kind, name, string(role), by.Name, t.Created, t.Expires)
	if err != nil {
		return t, err
	}
	return t, gate.Audit(tx, by, "token.created", "", fmt.Sprintf("%s token %s for %s, as %s", kind, t.ID, name, role), t.Token)
}

// Keys checks secrets against a store, and remembers the live ones for when the store does not answer.
type Keys struct {
	DB    *store.DB
	known sync.Map // Token by hash
}

// Identify asks the store whose secret this is.
func (k *Keys) Identify(ctx context.Context, secret string) (Identity, error) {
	sum := hash(secret)
	found, err := selectTokens(k.DB.Read(ctx), ` WHERE hash = $1 AND kind <> $2`, sum, KindLink)
	if err != nil {
		return Identity{}, err
	}
	if len(found) == 0 {
		k.known.Delete(sum)
		return Identity{}, Unknown.New("this token is not known here")
	}
	t := found[0]
	if t.Live() {
		k.known.Store(sum, t)
		return t.identity(), nil
	}
	k.known.Delete(sum)
	if t.Revoked.IsZero() {
		return Identity{}, Unknown.New("token %s has expired", t.ID)
	}
	return Identity{}, Unknown.New("token %s has been revoked", t.ID)
}

// Recall answers from memory, as of the last Refresh or Identify.
func (k *Keys) Recall(secret string) (Identity, bool) {
	remembered, _ := k.known.Load(hash(secret))
	t, known := remembered.(Token)
	return t.identity(), known && t.Live()
}

// IdentifyForStop is Identify, except that a remembered token holds when the store fails or is slow.
func (k *Keys) IdentifyForStop(ctx context.Context, secret string) (Identity, error) {
	remembered, known := k.Recall(secret)
	if !known {
		return k.Identify(ctx, secret)
	}
	answer := make(chan error, 1)
	go func() {
		_, err := k.Identify(ctx, secret)
		answer <- err
	}()
	select {
	case err := <-answer:
		if _, still := k.Recall(secret); !still && err != nil {
			return Identity{}, err
		}
	case <-time.After(storePatience):
	}
	return remembered, nil
}

// Refresh learns of the tokens that any process has made or revoked.
func (k *Keys) Refresh(ctx context.Context) error {
	all, err := selectTokens(k.DB.Read(ctx), ` WHERE kind <> $1`, KindLink)
	if err != nil {
		return err
	}
	for _, t := range all {
		if t.Live() {
			k.known.Store(t.hash, t)
		} else {
			k.known.Delete(t.hash)
		}
	}
	return nil
}
