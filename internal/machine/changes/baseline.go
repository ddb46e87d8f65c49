package changes

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sort"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/store"
)

// Bounds on what is stored.
const (
	mostBaselines = 200
	keepBaselines = 90 * 24 * time.Hour
)

// A saved is one channel in a baseline.
type saved struct {
	Value   channel.Value `json:"v,omitzero"`
	Invalid bool          `json:"invalid,omitempty"`
	Problem string        `json:"problem,omitempty"` // why it has no value
}

func savedOf(r channel.Reading) saved {
	switch {
	case r.Err != nil:
		return saved{Problem: r.Err.Code} // a message could differ each time, and make every baseline a new one
	case r.Setpoint().IsZero():
		return saved{Problem: "it had no value"}
	}
	return saved{Value: reduced(r.Setpoint()), Invalid: isInvalid(r)}
}

// A baseline is the settings as every reading from first to last found them.
type baseline struct {
	first, last time.Time
	digest      string
}

// nearest is the time within the baseline that is closest to t.
func (b baseline) nearest(t time.Time) time.Time {
	switch {
	case t.Before(b.first):
		return b.first
	case t.After(b.last):
		return b.last
	}
	return t
}

// listBaselines returns them oldest first.
func listBaselines(from store.Reader) ([]baseline, error) {
	return store.All(from, func(b *baseline) []any { return []any{store.Time(&b.first), store.Time(&b.last), &b.digest} },
		`SELECT first_at, last_at, digest FROM baselines ORDER BY first_at`)
}

// lastUpTo is the index of the last baseline that was taken by a time, or -1.
func lastUpTo(all []baseline, t time.Time) int {
	return sort.Search(len(all), func(i int) bool { return all[i].first.After(t) }) - 1
}

// values are by Key. There are none if the baseline has just been dropped.
func (b baseline) values(from store.Reader) (values map[string]saved, err error) {
	packed, err := store.Scalar[[]byte](from, `SELECT content FROM baselines WHERE first_at = $1`, b.first)
	if err != nil || packed == nil {
		return nil, err
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		err = json.NewDecoder(unpacked).Decode(&values)
	}
	if err != nil {
		return nil, fmt.Errorf("the baseline of %s is damaged: %w", clock(b.first), err)
	}
	return values, nil
}

func pack(values map[string]saved) (packed []byte, digest string, err error) {
	text, err := json.Marshal(values)
	if err != nil {
		return nil, "", err
	}
	var buffer bytes.Buffer
	packer := gzip.NewWriter(&buffer)
	_, err = packer.Write(text)
	err = errors.Join(err, packer.Close())
	return buffer.Bytes(), fmt.Sprintf("%x", sha256.Sum256(text)), err
}

// saveBaseline stores settings that were read at a time. If they are those of the
// newest baseline, and that was last confirmed within gap, it only extends that one.
func saveBaseline(tx *store.Tx, packed []byte, digest string, at time.Time, gap time.Duration) error {
	all, err := listBaselines(tx)
	if err != nil {
		return err
	}
	if len(all) > 0 {
		newest := all[len(all)-1]
		if !at.After(newest.last) {
			return nil
		}
		if newest.digest == digest && at.Sub(newest.last) <= gap {
			return tx.Exec(`UPDATE baselines SET last_at = $2 WHERE first_at = $1`, newest.first, at)
		}
	}
	if err := tx.Exec(`INSERT INTO baselines (first_at, last_at, digest, content) VALUES ($1, $1, $2, $3)`, at, digest, packed); err != nil {
		return err
	}
	if all = append(all, baseline{first: at, last: at}); len(all) > mostBaselines {
		if err := tx.Exec(`DELETE FROM baselines WHERE first_at = $1`, leastMissed(all, at).first); err != nil {
			return err
		}
	}
	return tx.Exec(`DELETE FROM baselines WHERE last_at < $1`, at.Add(-keepBaselines))
}

// leastMissed is the baseline whose loss leaves the smallest gap for its age. So recent ones stay dense, and old ones thin out.
func leastMissed(all []baseline, now time.Time) (least baseline) {
	smallest := math.Inf(1)
	for i := 1; i < len(all)-1; i++ {
		gap := all[i+1].first.Sub(all[i-1].last).Seconds() / now.Sub(all[i].last).Seconds()
		if gap < smallest {
			least, smallest = all[i], gap
		}
	}
	return least
}
