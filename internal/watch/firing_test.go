package watch

import (
	"testing"

	"tandem/internal/machine/channel"
	"tandem/internal/store"
	"tandem/internal/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func TestAWatchKeepsItsLatestFiringsAndStoresEachOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		ws, w := &Watches{db: storetest.Open(t, address)}, Watch{ID: "w1", Name: "low"}
		err := ws.db.Write(t.Context(), func(tx *store.Tx) error {
			err := insert(tx, w)
			for i := 0; i < keptFirings+20 && err == nil; i++ {
				r := record{watch: &w, firing: &Firing{ID: store.NewID("f"), Value: channel.Number(float64(i)), Samples: make([]Sample, 2)}}
				if err = ws.store(tx, r); err == nil {
					err = ws.store(tx, r)
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		from := ws.db.Read(t.Context())
		kept, err := Firings(from, Filter{Watch: "low"})
		if err != nil || len(kept) != keptFirings || kept[0].Value.Number != keptFirings+19 || kept[keptFirings-1].Value.Number != 20 {
			t.Fatalf("%d firings are kept (%v)", len(kept), err)
		}
		for _, table := range []string{"events", "firing_samples"} {
			if rows, err := store.Scalar[int](from, `SELECT COUNT(*) FROM `+table); rows != keptFirings {
				t.Errorf("%s has %d rows (%v)", table, rows, err)
			}
		}
	})
}
