package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"tandem/internal/fault"
	"tandem/internal/run"
	"tandem/internal/store"
)

// LimitsDiffer is the fault of a worker whose limits are not those in force.
var LimitsDiffer = fault.Define("limits.differ", fault.Refused, "Give every host the same safety_limits.toml as the server.")

// Enforce records which limits are in force, and audits each table that has changed.
// A follower changes nothing, and is refused if its limits are other than those recorded.
func (g *Gate) Enforce(ctx context.Context, by run.Person, digest string, tables func() map[string]any, follower bool) error {
	if known, err := store.Scalar[string](g.db.Read(ctx), `SELECT digest FROM limits_seen`); err != nil || known == digest {
		return err
	} else if follower && known != "" {
		return LimitsDiffer.New("this worker's limits differ from those in force")
	}
	content, err := json.Marshal(tables())
	if err != nil {
		return err
	}
	return g.db.Write(ctx, func(tx *store.Tx) error {
		if known, err := store.Scalar[string](tx, `SELECT digest FROM limits_seen`); err != nil || known == digest {
			return err
		}
		old, err := store.Scalar[string](tx, `SELECT content FROM limits_seen`)
		var before, after map[string]json.RawMessage
		if err := cmp.Or(err, json.Unmarshal([]byte(cmp.Or(old, "{}")), &before), json.Unmarshal(content, &after)); err != nil {
			return err
		}
		changes := map[string]map[string]json.RawMessage{}
		for _, side := range []map[string]json.RawMessage{before, after} {
			for name := range side {
				if string(before[name]) != string(after[name]) {
					changes[name] = map[string]json.RawMessage{"before": before[name], "after": after[name]}
				}
			}
		}
		action, summary := "limits.changed", fmt.Sprintf("tables added, changed or removed: %d", len(changes))
		if old == "" {
			action, summary = "limits.loaded", fmt.Sprintf("tables in force: %d", len(changes))
		}
		return cmp.Or(tx.Exec(`DELETE FROM limits_seen`), tx.Exec(`INSERT INTO limits_seen (digest, content) VALUES ($1, $2)`, digest, string(content)),
			Audit(tx, by, action, "", summary, map[string]any{"digest": digest, "tables": changes}))
	})
}
