// Entries adds a million entries to the audit log of a SQLite store, for timing what reads it.
package main

import (
	"context"
	"errors"
	"log"
	"os"

	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store"
)

func main() {
	db, err := store.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	err = db.Write(context.Background(), func(tx *store.Tx) (err error) {
		for i := 0; i < 1_000_000 && err == nil; i++ {
			err = gate.Audit(tx, run.Person{Name: "ada", Login: "ada"}, "plan.action", "r0", "set S:SP to 1", map[string]int{"action": i})
		}
		return err
	})
	if err = errors.Join(err, db.Close()); err != nil {
		log.Fatal(err)
	}
}
