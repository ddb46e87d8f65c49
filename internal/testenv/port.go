package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
)

// Ports are given out from below 32768, where the system's own choices begin: a port from its range
// can go to any outgoing connection before the server binds it, or while the server restarts.
const firstPort, portCount = 12000, 10000

var claims sync.Map // of listeners, which would be closed if they were collected

// FreePort returns a loopback port that is free for both TCP and UDP. No other call gets the same one
// while this process lives, here or in another test process: each holds the port portCount above it.
func FreePort(t testing.TB) int {
	t.Helper()
	for range 1000 {
		port := firstPort + rand.N(portCount)
		claim, err := net.Listen("tcp4", loopback(port+portCount))
		if err != nil {
			continue
		}
		if claims.Store(port, claim); unused(port) {
			return port
		}
	}
	t.Fatal("no free port")
	return 0
}

func unused(port int) bool {
	listener, err := net.Listen("tcp4", loopback(port))
	if err != nil {
		return false
	}
	defer listener.Close()
	packets, err := net.ListenPacket("udp4", loopback(port))
	return err == nil && packets.Close() == nil
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }
