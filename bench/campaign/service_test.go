//go:build linux

package campaign

import (
	"database/sql"
	"os"
	"path/filepath"
	"sync"
	"time"

	"tandem/internal/store/storetest"
)

// A service is a PostgreSQL server, and a worker in each further workspace of a rig. A worker that ends is started again.
type service struct {
	*rig
	database *storetest.Server
	url      string

	mu      sync.Mutex
	workers map[string]*process // by workspace
	gone    []*process          // workers that have ended, and are yet to be judged
	over    bool
}

func startService(r *rig) *service {
	s := &service{rig: r, database: storetest.StartServer(r.t), workers: map[string]*process{}}
	s.url = s.database.Database(r.t)
	r.env = append(r.env, "TANDEM_STORE_URL="+s.url)
	var supervising sync.WaitGroup
	for _, dir := range r.workspaces[1:] {
		first := s.startWorker(dir)
		supervising.Go(func() { s.supervise(dir, first) })
	}
	r.t.Cleanup(func() {
		s.mu.Lock()
		s.over = true
		for _, worker := range s.workers {
			worker.kill()
		}
		s.mu.Unlock()
		supervising.Wait()
	})
	return s
}

// startWorker returns nil once the service is over.
func (s *service) startWorker(dir string) *process {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.over {
		return nil
	}
	if last := s.workers[dir]; last != nil {
		s.gone = append(s.gone, last)
	}
	s.workers[dir] = s.launch(dir, "worker")
	return s.workers[dir]
}

func (s *service) supervise(dir string, worker *process) {
	for ; worker != nil; worker = s.startWorker(dir) {
		<-worker.ended
		time.Sleep(100 * time.Millisecond) // as systemd does
	}
}

func (s *service) takeGone() (gone []*process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	gone, s.gone = s.gone, nil
	return gone
}

func (s *service) open() *sql.DB {
	db, err := sql.Open("pgx", s.url)
	check(s.t, err)
	return db
}

// executor is the worker that is executing a run or, if none is, the last one.
func (s *service) executor(id string) (worker *process) {
	db := s.open()
	defer db.Close()
	var owner string
	check(s.t, db.QueryRow(`SELECT owner FROM runs WHERE id = $1`, id).Scan(&owner))
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, dir := range s.workspaces[1:] {
		worker = s.workers[dir]
		if _, err := os.Stat(filepath.Join(dir, ".tandem", "processes", owner)); err == nil && owner != "" {
			break
		}
	}
	return worker
}

// terminateConnections ends every connection to the store, as an administrator or a pooler may.
func (s *service) terminateConnections() {
	db := s.open()
	defer db.Close()
	_, err := db.Exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`)
	check(s.t, err)
}
