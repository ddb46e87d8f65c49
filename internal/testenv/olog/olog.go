//go:build olog

// Package olog runs a real Phoebus Olog on loopback, from what scripts/olog has fetched.
package olog

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"tandem/internal/testenv"
)

// The login that Olog has for trials. It also has the logbook "operations" and the tag "alarm".
const (
	User     = "user"
	Password = "userPass"
)

// Start runs an empty Olog, in the given time zone, and returns its address.
func Start(t testing.TB, zone string) string {
	t.Helper()
	fetched := os.Getenv("OLOG_DIR")
	if fetched == "" {
		t.Fatal("OLOG_DIR is not set: run scripts/olog")
	}
	mongo, search, port := testenv.FreePort(t), testenv.FreePort(t), testenv.FreePort(t)
	mongod := testenv.Command(nil, filepath.Join(fetched, "mongo/bin/mongod"),
		"--bind_ip", "127.0.0.1", "--port", fmt.Sprint(mongo), "--nounixsocket", "--dbpath", t.TempDir())
	t.Cleanup(testenv.Serve(t, mongod, "Waiting for connections", nil).Stop)
	startElasticsearch(t, fetched, search)

	service := testenv.Command(nil, "java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-Duser.timezone="+zone,
		"-cp", filepath.Join(fetched, "classes")+":"+filepath.Join(fetched, "lib/*"), "org.phoebus.olog.Application",
		"--server.address=127.0.0.1", fmt.Sprint("--server.port=", port), "--server.ssl.enabled=false", "--server.http.enable=false",
		"--elasticsearch.network.host=127.0.0.1", fmt.Sprint("--elasticsearch.http.port=", search),
		"--mongo.host=127.0.0.1", fmt.Sprint("--mongo.port=", mongo), fmt.Sprint("--spring.data.mongodb.port=", mongo),
		"--spring.autoconfigure.exclude=org.springframework.boot.autoconfigure.ldap.embedded.EmbeddedLdapAutoConfiguration",
		"--logging.level.org.phoebus.olog.Application=INFO")
	service.Dir = t.TempDir()
	t.Cleanup(testenv.ServeWithin(t, patience, service, "Started Application", nil).Stop)
	return fmt.Sprint("http://127.0.0.1:", port)
}

const patience = 5 * time.Minute

// startElasticsearch runs a copy, since the server writes within its own folder, and refuses to be root.
func startElasticsearch(t testing.TB, fetched string, port int) {
	t.Helper()
	home, err := os.MkdirTemp("", "elasticsearch")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	if err := os.CopyFS(home, os.DirFS(filepath.Join(fetched, "elasticsearch"))); err != nil {
		t.Fatal(err)
	}
	testenv.WriteFiles(t, home, map[string]string{"tmp/.keep": "", "config/elasticsearch.yml": fmt.Sprintf(`
discovery.type: single-node
network.host: 127.0.0.1
http.port: %d
transport.port: %d
xpack.security.enabled: false
cluster.routing.allocation.disk.threshold_enabled: false
`, port, testenv.FreePort(t))})

	// The launcher's child, which is the server, ends when the launcher does.
	launcher := testenv.Command([]string{"ES_JAVA_HOME=" + javaHome(t), "ES_TMPDIR=" + filepath.Join(home, "tmp"),
		"ES_JAVA_OPTS=-Xms512m -Xmx512m -XX:TieredStopAtLevel=1"}, "bash", filepath.Join(home, "bin/elasticsearch"))
	launcher.Dir = home
	if os.Getuid() == 0 {
		const nobody = 65534
		launcher.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		err = filepath.WalkDir(home, func(path string, _ fs.DirEntry, _ error) error { return os.Chown(path, nobody, nobody) })
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Cleanup(testenv.ServeWithin(t, patience, launcher, "indices into cluster_state", nil).Stop)
}

func javaHome(t testing.TB) string {
	java, err := filepath.EvalSymlinks(testenv.Program(t, "java"))
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Dir(filepath.Dir(java))
}
