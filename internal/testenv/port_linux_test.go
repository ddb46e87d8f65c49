package testenv

import (
	"fmt"
	"os"
	"testing"
)

func TestAFreePortIsGivenOnceAndNeverOneThatTheSystemGivesOut(t *testing.T) {
	text, err := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	var low, high int
	if _, scanned := fmt.Sscan(string(text), &low, &high); err != nil || scanned != nil {
		t.Fatal(err, scanned)
	}
	given := map[int]bool{}
	for range 400 { // enough for a repeat by chance, 999 times in 1,000
		port := FreePort(t)
		if given[port] || low <= port && port <= high {
			t.Fatalf("port %d was given before, or lies within %d to %d", port, low, high)
		}
		given[port] = true
	}
}
