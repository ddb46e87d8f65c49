package epics_test

import (
	"bytes"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"tandem/internal/machine/channel"
)

const one = `record(ao, "X") { field(VAL, "1") field(PINI, "YES") }`

// softIocPVA answers no search over TCP, so package pva checks this with p4p.
func TestANameServerFindsChannelsWithNoUDPAlsoAfterARestart(t *testing.T) {
	t.Parallel()
	r := protocols[0].start(t, one)
	r = r.with(map[string]string{"ADDR_LIST": "", "NAME_SERVERS": r.tcpAddress()})
	r.writes("X", number(2), "2")
	r.ioc.Restart()
	if got := r.read("X").Value.Number; got != 1 {
		t.Errorf("after the restart: %v", got)
	}
}

// until repeats a round trip to a server until it shows what is wanted.
func (r *rig) until(what string, wanted func() bool) {
	r.Helper()
	for ctx := r.patiently(); !wanted(); {
		if ctx.Err() != nil {
			r.Fatalf("never %s", what)
		}
	}
}

func TestANameThatTwoServersClaimIsNotWritten(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		a, b := p.start(t, one+`record(ao, "A") {}`), p.start(t, one+`record(ao, "B") {}`)
		r := a.with(map[string]string{"ADDR_LIST": a.udpAddress() + " " + b.udpAddress()})
		if r.resolve("A").Server != a.tcpAddress() || r.resolve("B").Server != b.tcpAddress() || r.resolve("A").Obstacle != "" {
			t.Errorf("%+v, %+v", r.resolve("A"), r.resolve("B"))
		}
		r.until("an obstacle", func() bool { return strings.Contains(r.resolve("X").Obstacle, "two servers") })

		if r.resolve("X").Server == b.tcpAddress() {
			a, b = b, a
		}
		a.ioc.Stop()
		r.read("X")
		if _, err := r.driver.Put(r.patiently(), "X", number(2)); err == nil || !strings.Contains(err.Error(), "is now served by") {
			t.Errorf("a write that was checked on the other server: %v", err)
		}
		b.holds("X", "1")
		r.ioc = b.ioc
		r.writes("X", number(3), "3")
	})
}

func TestASecondServerIsNoticedWhenItComesAndGoes(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		a, b := p.start(t, one), p.start(t, one)
		b.ioc.Stop()
		r := a.with(map[string]string{"ADDR_LIST": a.udpAddress() + " " + b.udpAddress()})
		r.writes("X", number(2), "2")
		b.ioc.Restart()
		r.until("an obstacle", func() bool { return r.resolve("X").Obstacle != "" })
		b.ioc.Stop()
		r.until("free of it", func() bool { return r.resolve("X").Obstacle == "" })
	})
}

func TestASilentServerIsGivenUpAndFoundAgain(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		r := p.start(t, one).with(map[string]string{"CONN_TMO": "1"})
		readings := r.driver.Watch(t.Context(), []string{"X"})
		r.until("a value", func() bool { return receive(r, readings).Err == nil })
		r.ioc.Suspend()
		if got := receive(r, readings); !errors.Is(got.Err, channel.Unreachable) || !strings.Contains(got.Err.Message, "has not answered") {
			t.Errorf("%+v", got)
		}
		r.ioc.Resume()
		r.until("the value again", func() bool { return receive(r, readings).Value.Number == 1 })
	})
}

func TestEchoesKeepAQuietCircuitOpen(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		r := p.start(t, `record(calcout, "slow") { field(ODLY, "5") }`).with(map[string]string{"CONN_TMO": "3"})
		if err := r.write("slow.A", number(1)); err != nil {
			t.Error(err)
		}
	})
}

func TestSearchesBackOffAndEndWithTheirCall(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		ear, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			t.Fatal(err)
		}
		defer ear.Close()
		r := p.start(t, one).with(map[string]string{"ADDR_LIST": ear.LocalAddr().String()})
		// count hears searches for a name up to the first for a marker.
		count := func(name, marker string) (n int) {
			r.driver.Watch(r.within(time.Minute), []string{marker})
			_ = ear.SetReadDeadline(time.Now().Add(30 * time.Second))
			for datagram := make([]byte, 2000); ; {
				size, err := ear.Read(datagram)
				if err != nil {
					t.Fatal(err)
				}
				if bytes.Contains(datagram[:size], []byte(marker)) {
					return n
				}
				n += bytes.Count(datagram[:size], []byte(name))
			}
		}
		began := time.Now()
		r.driver.Read(r.within(time.Second), []string{"absent"})
		// The gaps double from 50 ms.
		if n := count("absent", "first"); n == 0 || 50*time.Millisecond<<(n-1)-50*time.Millisecond > time.Since(began) {
			t.Errorf("%d searches in %v", n, time.Since(began))
		}
		r.driver.Read(r.within(time.Second), []string{"another"})
		if n := count("absent", "second"); n != 0 {
			t.Errorf("%d searches after the call had ended", n)
		}
	})
}
