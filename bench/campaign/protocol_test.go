//go:build linux

package campaign

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	"tandem/internal/testenv/ioc"
)

// A protocol is a way to a machine that leads through a proxy, and only through it.
type protocol struct {
	name  string
	frame framer
	start func(t testing.TB, p *proxy) connection
}

// A connection is what Tandem needs to reach one machine.
type connection struct {
	machine machine
	system  string
	env     []string
	// channel and limitsName are formats, which make of a knob its name in a plan and in the limits.
	channel, limitsName string
}

// A framer measures the message at the start of a client's bytes, and says whether it is a write. It is 0 until all of it is there.
type framer func(stream []byte) (size int, isWrite bool)

var (
	channelAccess = protocol{"Channel Access", caFrame, func(t testing.TB, p *proxy) connection {
		m := startEPICS(t)
		p.aim(m.Getenv("EPICS_CA_SERVER_PORT"))
		env := append(m.Env(), "EPICS_PVA_ADDR_LIST=", "EPICS_CA_ADDR_LIST=", "EPICS_CA_NAME_SERVERS="+p.address.String())
		return connection{m, "epics", env, "%s", "%s"}
	}}
	pvAccess = protocol{"pvAccess", pvaFrame, func(t testing.TB, p *proxy) connection {
		m := startEPICS(t, ioc.PVA())
		searches := relaySearches(t, "127.0.0.1:"+m.Getenv("EPICS_PVA_BROADCAST_PORT"), p)
		return connection{m, "epics", append(m.Env(), "EPICS_CA_ADDR_LIST=", "EPICS_PVA_ADDR_LIST="+searches), "pva://%s", "pva://%s"}
	}}
	tango = protocol{"TANGO", giopFrame, func(t testing.TB, p *proxy) connection {
		m := startTANGO(t)
		p.aim(fmt.Sprint(netip.MustParseAddrPort(m.Address()).Port()))
		return connection{m, "tango", m.Env(), p.address.String() + "/" + tangoDevice + "/%s#dbase=no", tangoDevice + "/%s"}
	}}
)

// giopFrame knows only the big-endian messages that Tandem sends.
func giopFrame(stream []byte) (size int, isWrite bool) {
	const header = 12
	if len(stream) < header {
		return 0, false
	}
	if size = header + int(binary.BigEndian.Uint32(stream[8:])); len(stream) < size {
		return 0, false
	}
	return size, bytes.Contains(stream[:size], []byte("write_attributes"))
}

func caFrame(stream []byte) (size int, isWrite bool) {
	const header, write, writeNotify = 16, 4, 19
	if len(stream) < header {
		return 0, false
	}
	if size = header + int(binary.BigEndian.Uint16(stream[2:])); len(stream) < size {
		return 0, false
	}
	command := binary.BigEndian.Uint16(stream)
	return size, command == write || command == writeNotify
}

func pvaFrame(stream []byte) (size int, isWrite bool) {
	const header, control, put, subcommand, prepare = 8, 0x01, 11, 16, 0x08
	if len(stream) < header {
		return 0, false
	}
	if stream[2]&control != 0 {
		return header, false
	}
	if size = header + int(pvaOrder(stream).Uint32(stream[4:])); len(stream) < size {
		return 0, false
	}
	return size, stream[3] == put && stream[subcommand]&prepare == 0
}

func pvaOrder(message []byte) binary.ByteOrder {
	if message[2]&0x80 != 0 {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

// relaySearches passes pvAccess searches on to the IOC, which takes none over TCP, and puts the proxy's port in its answers.
// The proxy gets the port that was there: a restarted IOC takes another one while its old connections linger.
func relaySearches(t testing.TB, machine string, p *proxy) (address string) {
	const searchFlags, replyPort, serverPort, searchResponse = 12, 32, 40, 4
	front, err := net.ListenPacket("udp4", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = front.Close() })
	to := net.UDPAddrFromAddrPort(netip.MustParseAddrPort(machine))
	relay := func(search []byte, client net.Addr) {
		back, err := net.ListenPacket("udp4", "127.0.0.1:0")
		if err != nil {
			return // the client asks again
		}
		defer back.Close()
		search[searchFlags] = 0 // or the IOC would pass it on to its neighbours
		pvaOrder(search).PutUint16(search[replyPort:], back.LocalAddr().(*net.UDPAddr).AddrPort().Port())
		_, _ = back.WriteTo(search, to)
		_ = back.SetDeadline(time.Now().Add(2 * time.Second))
		for answer := make([]byte, 2048); ; {
			n, _, err := back.ReadFrom(answer)
			if err != nil {
				return
			}
			if n > serverPort+2 && answer[3] == searchResponse {
				p.aim(fmt.Sprint(pvaOrder(answer).Uint16(answer[serverPort:])))
				pvaOrder(answer).PutUint16(answer[serverPort:], p.address.Port())
				_, _ = front.WriteTo(answer[:n], client)
			}
		}
	}
	go func() {
		for {
			search := make([]byte, 2048)
			n, client, err := front.ReadFrom(search)
			if err != nil {
				return
			}
			if n > replyPort+2 {
				go relay(search[:n], client)
			}
		}
	}()
	return front.LocalAddr().String()
}
