// Package ca is the driver for EPICS Channel Access, protocol version 4.13.
// It holds the wire format; package epics does the rest.
package ca

import (
	"net/netip"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/epics"
)

// Open starts a driver that follows the EPICS_CA_* variables. It is also a channel.Aliaser.
func Open(setup channel.Setup) (channel.Driver, error) {
	return epics.Open(setup, &epics.Protocol{
		Prefix: "EPICS_CA_", SearchPortVar: "SERVER_PORT", SearchPort: 5064, ServerPort: 5064,
		Burst: 1024, LongestUnits: unitsSize - 1,
		Datagram: datagram, Answers: answers, Connect: connect,
	})
}

func datagram(queries []epics.Query, _ uint16, _ bool) ([]byte, int) {
	out := header{command: cmdVersion, count: minorVersion}.append(make([]byte, 0, epics.LargestDatagram), 0)
	for i, query := range queries {
		if i > 0 && len(out)+headerSize+padded(len(query.Name)+1) > epics.LargestDatagram {
			return out, i
		}
		out = appendSearch(out, query)
	}
	return out, len(queries)
}

func appendSearch(out []byte, query epics.Query) []byte {
	const onlyIfFound = 5
	return header{command: cmdSearch, dataType: onlyIfFound, count: minorVersion, p1: query.ID, p2: query.ID}.appendText(out, query.Name)
}

func answers(datagram []byte, from netip.Addr, found func(uint32, epics.Server)) {
	for {
		h, _, size, err := split(datagram)
		if size == 0 || err != nil {
			return
		}
		if h.command == cmdSearch {
			found(h.p2, serverIn(h, from))
		}
		datagram = datagram[size:]
	}
}

// serverIn reads a search reply, which names another host or else means its sender.
func serverIn(h header, sender netip.Addr) epics.Server {
	if h.p1 != 0 && h.p1 != ^uint32(0) {
		sender = netip.AddrFrom4([4]byte(wire.AppendUint32(nil, h.p1)))
	}
	return epics.Server{Address: netip.AddrPortFrom(sender, h.dataType)}
}
