// Memory times searches of 100,000 entries, beside SQLite's FTS5 over the same text.
//
// The entries are made up: 80,000 in a logbook, 10,000 passages of documents and 10,000 runs, of 60 words each.
// Words follow Zipf's law, so the commonest stand in nearly every entry.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/machine/history"
	"tandem/internal/memory"
	"tandem/internal/run"
	"tandem/internal/store"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func texts(count int) []string {
	random := rand.New(rand.NewPCG(1, 2))
	words := strings.Fields("beam current orbit magnet corrector vacuum injection cavity quadrupole trip lifetime tune bpm response matrix septum")
	for len(words) < 20_000 {
		word := make([]byte, 4+random.IntN(5))
		for i := range word {
			word[i] = byte('a' + random.IntN(26))
		}
		words = append(words, string(word))
	}
	zipf, all := rand.NewZipf(random, 1.1, 1, uint64(len(words)-1)), make([]string, count)
	for i := range all {
		all[i] = fmt.Sprintf("SR%02dA-PC-HSTR-%02d:SETI", 1+random.IntN(24), 1+random.IntN(7))
		for range 59 {
			all[i] += " " + words[zipf.Uint64()]
		}
	}
	return all
}

func fill(ctx context.Context, dir string, all []string) *memory.Memory {
	old := time.Now().Add(-time.Hour)
	write := func(name, text string) {
		check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		check(os.Chtimes(filepath.Join(dir, name), old, old))
	}
	check(os.Mkdir(filepath.Join(dir, "docs"), 0o700))
	var logbook strings.Builder
	for i, text := range all[:80_000] {
		fmt.Fprintf(&logbook, "{\"time\": %q, \"message\": %q}\n", old.Add(time.Duration(i-80_000)*time.Hour).Format(time.RFC3339), "Shift\n"+text)
	}
	write("logbook.jsonl", logbook.String())
	for i := 80_000; i < 90_000; i += 20 {
		write(fmt.Sprintf("docs/%d.md", i), "# Part\n"+strings.Join(all[i:i+20], "\n# Part\n"))
	}
	db, err := store.Open(filepath.Join(dir, "tandem.db"))
	check(err)
	runs := &run.Runs{DB: db, Dir: dir, State: dir, Kinds: map[string]run.Kind{}}
	check(db.Write(ctx, func(tx *store.Tx) error {
		for _, text := range all[90_000:] {
			r, _, err := runs.Create(tx, run.Spec{Kind: "chat", Summary: "a question", Input: text})
			check(err)
			check(runs.End(tx, r, fault.Cancelled.New("cancelled")))
		}
		return nil
	}))
	logs, err := history.NewLogs(dir, map[string]config.Log{"logbook": {Path: "logbook.jsonl"}})
	check(err)
	return memory.Register(runs, nil, &config.Config{Dir: dir, Agent: config.Agent{Documents: []string{"docs"}}}, logs)
}

func peerOf(ctx context.Context, dir string, all []string) *sql.DB {
	peer, err := sql.Open("sqlite", filepath.Join(dir, "peer.db"))
	check(err)
	tx, err := peer.BeginTx(ctx, nil)
	check(err)
	_, err = tx.ExecContext(ctx, `CREATE VIRTUAL TABLE entries USING fts5(text, tokenize = porter)`)
	for i := 0; i < len(all) && err == nil; i++ {
		_, err = tx.ExecContext(ctx, `INSERT INTO entries VALUES (?)`, all[i])
	}
	check(err)
	check(tx.Commit())
	return peer
}

func median(times int, do func()) time.Duration {
	all := make([]time.Duration, times)
	for i := range all {
		began := time.Now()
		do()
		all[i] = time.Since(began)
	}
	slices.Sort(all)
	return all[times/2].Round(100 * time.Microsecond)
}

func main() {
	ctx, all := context.Background(), texts(100_000)
	dir, err := os.MkdirTemp("", "memory")
	check(err)
	defer os.RemoveAll(dir)
	m := fill(ctx, dir, all)
	var found memory.Found
	search := func(query string) {
		found, err = m.Search(ctx, memory.Query{Text: query})
		check(err)
	}
	var peer *sql.DB
	fmt.Printf("building: %v, FTS5 %v\n", median(1, func() { search("beam") }), median(1, func() { peer = peerOf(ctx, dir, all) }))
	for _, query := range []string{"septum", "beam", "response matrix", "SR05A-PC-HSTR-03:SETI", "beam current orbit magnet corrector vacuum injection trip"} {
		ours := median(11, func() { search(query) })
		theirs := median(3, func() {
			var best string
			check(peer.QueryRowContext(ctx, `SELECT group_concat(text) FROM (SELECT text FROM entries WHERE entries MATCH ? ORDER BY rank LIMIT 10)`,
				`"`+strings.ReplaceAll(query, " ", `" OR "`)+`"`).Scan(&best))
		})
		fmt.Printf("%s: %d match, %v, FTS5 %v, ratio %.2f\n", query, found.Total, ours, theirs, ours.Seconds()/theirs.Seconds())
	}
}
