// Package pva is the driver for EPICS pvAccess, protocol version 2.
// It holds the wire format; package epics does the rest.
package pva

import (
	"net/netip"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/epics"
)

// Open starts a driver that follows the EPICS_PVA_* variables. It is also a channel.Aliaser.
func Open(setup channel.Setup) (channel.Driver, error) {
	return epics.Open(setup, &epics.Protocol{
		Prefix: "EPICS_PVA_", SearchPortVar: "BROADCAST_PORT", SearchPort: 5076, ServerPort: 5075,
		Burst:        256, // some servers answer each name in a datagram of its own
		LateChannels: true,
		Datagram:     datagram, Answers: answers, Connect: connect,
	})
}

func datagram(queries []epics.Query, replyPort uint16, unicast bool) ([]byte, int) {
	out := make([]byte, 0, epics.LargestDatagram)
	packed := writer{out: &out, big: true}.search(queries, replyPort, unicast)
	return out, packed
}

// search adds one message, of a datagram's size at most, and says how many queries it holds.
func (w writer) search(queries []epics.Query, replyPort uint16, unicast bool) int {
	const fixedSize, perName = headerSize + 33, 9
	packed := 1
	for size := fixedSize + perName + len(queries[0].Name); packed < len(queries); packed++ {
		if size += perName + len(queries[packed].Name); size > epics.LargestDatagram {
			break
		}
	}
	defer w.end(w.begin(cmdSearch))
	w.uint32(queries[0].ID) // the sequence number, which nothing here needs back
	var flags byte
	if unicast {
		flags = 0x80 // has the server pass the search on to the others on its host
	}
	w.bytes(flags)
	w.bytes(make([]byte, 3+16)...) // reserved, and an address that means "answer the sender"
	w.uint16(replyPort)
	w.size(1)
	w.text("tcp")
	w.uint16(uint16(packed))
	for _, query := range queries[:packed] {
		w.uint32(query.ID)
		w.text(query.Name)
	}
	return packed
}

func answers(datagram []byte, from netip.Addr, found func(uint32, epics.Server)) {
	for {
		m, size, err := split(datagram)
		if size == 0 || err != nil {
			return
		}
		if m.flags&flagControl == 0 && m.command == cmdSearchResponse {
			m.reader().searchResponse(from, found)
		}
		datagram = datagram[size:]
	}
}

func (r *reader) searchResponse(sender netip.Addr, found func(uint32, epics.Server)) {
	head := r.take(12 + 4 + 16)
	port, protocol, positive, count := r.uint16(), r.text(), r.byte() != 0, r.uint16()
	if r.err != nil || !positive || protocol != "tcp" {
		return
	}
	if named := netip.AddrFrom16([16]byte(head[16:])).Unmap(); !named.IsUnspecified() {
		sender = named
	}
	server := epics.Server{Address: netip.AddrPortFrom(sender, port), GUID: [12]byte(head)}
	for range count {
		if id := r.uint32(); r.err == nil {
			found(id, server)
		}
	}
}
