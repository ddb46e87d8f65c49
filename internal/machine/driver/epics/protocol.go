// Package epics is the part of an EPICS client that Channel Access and pvAccess share:
// address lists, searching, circuits, reconnection, and what a record's fields say about
// a write. A Protocol adds the bytes on the wire, and the Client is then a channel.Driver.
//
// One lock guards a Client with its Sessions, and is never held across I/O. A channel costs
// no goroutine and no timer.
package epics

import (
	"net/netip"
	"os"
	"os/user"
	"strings"

	"tandem/internal/machine/channel"
)

// LargestMessage bounds what one message from a server may hold, in bytes.
const LargestMessage = 256 << 20

// LargestDatagram keeps a search within one Ethernet frame.
const LargestDatagram = 1400

// A Protocol is one of the two ways to talk to an IOC.
type Protocol struct {
	Prefix        string // of its environment variables
	SearchPortVar string // the variable, less Prefix, that overrides SearchPort
	SearchPort    uint16
	ServerPort    uint16
	Burst         int // how many names may be searched for before answers are awaited
	LongestUnits  int // units of this many bytes may have been cut; 0 if they never are
	// LateChannels means that a server may refuse a channel and open it a moment later, as a gateway does.
	LateChannels bool

	// Datagram packs as many queries as fit, at least one, and says how many.
	Datagram func(queries []Query, replyPort uint16, unicast bool) ([]byte, int)
	// Answers reports each name that a datagram claims.
	Answers func(datagram []byte, from netip.Addr, found func(id uint32, server Server))
	// Connect starts the conversation on a new circuit. The Session appends what it says to out.
	Connect func(out *[]byte, events Events) Session
}

// A Query asks who serves a name.
type Query struct {
	ID   uint32
	Name string
}

// A Server is whoever answered a Query.
type Server struct {
	Address netip.AddrPort // over a circuit, the zero address means that circuit's own server
	GUID    [12]byte       // the same on all of a server's addresses; zero if the protocol has none
}

// A Session encodes and decodes one circuit, and does no I/O. The Client chooses every id and
// request number, and uses a channel only between Events.Created and its loss or Clear.
// Only Receive reports Events, and they may call the Session's other methods.
type Session interface {
	// Receive consumes the whole messages at the start of data. An error ends the circuit.
	Receive(data []byte) (used int, err error)
	Echo()
	Search(queries []Query)
	// Create opens a channel. A brief one is read once, and never written.
	Create(id uint32, name string, brief bool)
	// Clear closes a channel, even one that is still being created.
	Clear(id uint32)
	// Get asks for the present value, and with describe also refreshes the Description.
	Get(id, request uint32, describe bool) error
	Describe(id uint32) Description
	// Put adds a write with completion or, with an error, nothing. A channel has one at a time.
	Put(id uint32, value channel.Value) error
	// Interrupt adds a write without completion. Events.Got answers it once the server has taken it.
	Interrupt(id, request uint32, value channel.Value) error
	Subscribe(id, request uint32) error
	Unsubscribe(id, request uint32)
}

// Events are what a Session hears. Errors are clauses that do not name the channel.
type Events interface {
	Ready() // the circuit may now be used
	Found(id uint32, server Server)
	Created(id uint32)
	Refused(id uint32) // the server has no such channel
	Lost(id uint32)    // the server has withdrawn the channel
	// Got answers a Get, or is an update of a subscription.
	Got(request uint32, reading channel.Reading, err error)
	Ended(request uint32, err error) // the server has ended a subscription
	// Wrote answers a Put. With unsure, the server does not know what became of it.
	Wrote(id uint32, err error, unsure bool)
}

// A Description is what a protocol tells of a channel without looking at its record.
type Description struct {
	channel.Info // the type, the units, and any Obstacle in the access rights
	Control      channel.Range
	Display      channel.Range
}

// Identity is the user and host by which servers decide access.
func Identity() (name, host string) {
	if me, err := user.Current(); err == nil {
		name = me.Username[strings.LastIndex(me.Username, `\`)+1:] // less a Windows domain
	}
	host, _ = os.Hostname() // a client without one is merely anonymous
	return name, host
}

// Severity maps an EPICS alarm severity. One that is not defined is INVALID.
func Severity(level int) channel.Severity {
	switch level {
	case 0:
		return channel.NoAlarm
	case 1:
		return channel.Minor
	case 2:
		return channel.Major
	}
	return channel.Invalid
}

// Epoch is the start of 1990 in Unix time, and the stamp of a record that has never processed.
const Epoch = 631152000

// Whole is the range of an integer type, narrowed to what a float64 holds exactly.
func Whole(bits int, signed bool) *channel.Range {
	const exact = 1<<53 - 1
	if signed {
		half := float64(uint64(1) << (bits - 1))
		return &channel.Range{Min: max(-half, -exact), Max: min(half-1, exact)}
	}
	return &channel.Range{Max: min(2*float64(uint64(1)<<(bits-1))-1, exact)}
}
