package doocs

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/sandbox"
	"tandem/internal/testenv"
)

const at = "LAB.TEST/MAGNET/Q1/"

// A server holds properties for the stand-in modules, each as a type and Python's text of its value.
type server struct {
	port   int
	frozen sync.RWMutex
	held   chan net.Conn // calls that stay unanswered until the test hangs up
	starts atomic.Int32

	mu         sync.Mutex
	down       bool
	properties map[string][2]string
	writes     []string
}

func newServer(t *testing.T) *server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	s := &server{port: listener.Addr().(*net.TCPAddr).Port, held: make(chan net.Conn, 8), properties: map[string][2]string{
		"SP": {"DOUBLE", "0.0"}, "COUNT": {"INT", "0"}, "NAME": {"STRING", "''"}, "ON": {"BOOL", "False"}, "TABLE": {"A_DOUBLE", "[0.0]"},
		"SINGLE": {"FLOAT", "0.10000000149011612"}, "WAVE": {"A_FLOAT", "[0.1, nan]"}, "BROKEN": {"DOUBLE", "-inf"},
		"IFFF": {"IFFF", "[1, 2.0, 3.0, 4.0]"}, "TRACE": {"SPECTRUM", "[[0, 5], [1, 6]]"}, "ODD": {"XML", "{}"}, "WORD": {"STRING", "'NaN'"},
		"RO": {"DOUBLE", "1.0"}, "SLOW": {"DOUBLE", "1.0"}, "CRASH": {"DOUBLE", "1.0"}, "HOLD": {"DOUBLE", "1.0"},
	}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.serve(conn)
		}
	}()
	return s
}

func (s *server) serve(conn net.Conn) {
	defer conn.Close()
	var call []string
	if json.NewDecoder(conn).Decode(&call) != nil {
		return
	}
	s.frozen.RLock()
	reply := s.answer(path.Base(call[0]), call[1:])
	s.frozen.RUnlock()
	if reply[0] == "hold" {
		s.held <- conn
		_, _ = io.Copy(io.Discard, conn)
		return
	}
	_ = json.NewEncoder(conn).Encode(reply)
}

func (s *server) answer(name string, value []string) [2]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	property, exists := s.properties[name]
	switch {
	case s.down:
		return [2]string{"error", "unavailable server"}
	case name == "STUCK":
		return [2]string{"hold"}
	case !exists:
		return [2]string{"error", "illegal property"}
	case len(value) == 0:
		return property
	}
	s.writes = append(s.writes, name+"="+value[0])
	if reply, special := map[string][2]string{"RO": {"error", "read-only"}, "SLOW": {"error", "RPC: Timed out"}, "CRASH": {"crash"}, "HOLD": {"hold"}}[name]; special {
		return reply
	}
	s.properties[name] = [2]string{property[0], value[0]}
	return property
}

func (s *server) seen() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprint(s.writes)
}

func (s *server) setDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
}

// patient suits a loaded machine.
var patient = timing{start: time.Minute, read: time.Minute, put: time.Minute, begin: time.Minute}

// open starts bridges in a folder whose files must not be imported, with a Python that prints as it starts.
func (s *server) open(t *testing.T, module string, limits timing) channel.Driver {
	testdata, _ := filepath.Abs("testdata")
	folder := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"json.py": "raise SystemExit(9)", "pydoocs.py": "raise SystemExit(9)", "site/sitecustomize.py": "print('hello', end='', flush=True)",
	})
	modules := fmt.Sprintf("PYTHONPATH=%s:%[1]s/with-%s:%s/site", testdata, module, folder)
	env := []string{modules, fmt.Sprint("STANDIN_PORT=", s.port), "PYTHONDONTWRITEBYTECODE=1", "OPENBLAS_NUM_THREADS=1"}
	host := sandbox.Host{Audit: func(context.Context, []string) error { s.starts.Add(1); return nil }}
	d, err := open(channel.Setup{Python: testenv.Program(t, "python"), Start: func(ctx context.Context, argv []string) (channel.Program, error) {
		return host.Start(ctx, sandbox.Command{Argv: argv, Dir: folder, Env: env})
	}}, limits)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.Close() })
	return d
}
