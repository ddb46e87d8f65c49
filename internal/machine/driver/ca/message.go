package ca

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"tandem/internal/machine/driver/epics"
)

var wire = binary.BigEndian

const (
	minorVersion = 13
	headerSize   = 16
	// A payload above this takes the extended header, marked by a size of 0xFFFF.
	largestPlain = 16368
)

const (
	cmdVersion      = 0
	cmdEventAdd     = 1
	cmdEventCancel  = 2
	cmdWrite        = 4
	cmdSearch       = 6
	cmdError        = 11
	cmdClearChannel = 12
	cmdReadNotify   = 15
	cmdCreateChan   = 18
	cmdWriteNotify  = 19
	cmdClientName   = 20
	cmdHostName     = 21
	cmdAccessRights = 22
	cmdEcho         = 23
	cmdCreateFailed = 26
	cmdServerDisc   = 27
)

// A header's fields other than command mean what each command says they do.
type header struct {
	command, dataType uint16
	count, p1, p2     uint32
}

func padded(size int) int { return (size + 7) &^ 7 }

// append adds the header and a zeroed payload with room for size bytes.
func (h header) append(out []byte, size int) []byte {
	size = padded(size)
	extended := size > largestPlain || h.count >= 0xFFFF
	shortSize, shortCount := uint16(size), uint16(h.count)
	if extended {
		shortSize, shortCount = 0xFFFF, 0
	}
	out = wire.AppendUint64(out, uint64(h.command)<<48|uint64(shortSize)<<32|uint64(h.dataType)<<16|uint64(shortCount))
	out = wire.AppendUint32(wire.AppendUint32(out, h.p1), h.p2)
	if extended {
		out = wire.AppendUint32(wire.AppendUint32(out, uint32(size)), h.count)
	}
	return append(out, make([]byte, size)...)
}

func (h header) appendText(out []byte, text string) []byte {
	out = h.append(out, len(text)+1)
	copy(out[len(out)-padded(len(text)+1):], text)
	return out
}

// plainHeader reads the first 16 bytes of a message.
func plainHeader(data []byte) header {
	return header{
		command: wire.Uint16(data), dataType: wire.Uint16(data[4:]), count: uint32(wire.Uint16(data[6:])),
		p1: wire.Uint32(data[8:]), p2: wire.Uint32(data[12:]),
	}
}

// split takes the first message from data. Its size is 0 if it has not all arrived.
func split(data []byte) (h header, payload []byte, size int, err error) {
	if len(data) < headerSize {
		return h, nil, 0, nil
	}
	h = plainHeader(data)
	start, length := headerSize, uint32(wire.Uint16(data[2:]))
	if length == 0xFFFF {
		if start += 8; len(data) < start {
			return h, nil, 0, nil
		}
		length, h.count = wire.Uint32(data[16:]), wire.Uint32(data[20:])
	}
	if length > epics.LargestMessage {
		return h, nil, 0, fmt.Errorf("it sent a message of %d bytes", length)
	}
	if size = start + int(length); len(data) < size {
		return h, nil, 0, nil
	}
	return h, data[start:size], size, nil
}

func cString(data []byte) string {
	text, _, _ := bytes.Cut(data, []byte{0})
	return string(text)
}

// Status codes, as caerr.h numbers them.
const (
	statusNormal        = 1
	statusNoMemory      = 48
	statusTooLarge      = 72
	statusTimeout       = 80
	statusBadType       = 114
	statusGetFailed     = 152
	statusPutFailed     = 160
	statusBadCount      = 176
	statusDisconnected  = 192
	statusPutInProgress = 362
	statusNoReadAccess  = 368
	statusNoWriteAccess = 376
	statusNoConversion  = 400
)

func statusError(status uint32) error {
	switch status {
	case statusNormal:
		return nil
	case statusNoMemory:
		return errors.New("the server is out of memory")
	case statusTooLarge:
		return errors.New("the value is larger than the server's EPICS_CA_MAX_ARRAY_BYTES")
	case statusBadType, statusBadCount, statusNoConversion:
		return errors.New("the server does not accept the value's type or length")
	case statusGetFailed:
		return errors.New("the server could not get the value")
	case statusPutFailed:
		return errors.New("the server refused it")
	case statusDisconnected, statusTimeout, statusPutInProgress:
		return errors.New("the server gave up waiting for the device")
	case statusNoReadAccess:
		return errors.New("the server gives this user and host no read access")
	case statusNoWriteAccess:
		return errors.New("the server gives this user and host no write access")
	}
	return fmt.Errorf("the server answered with status %d", status)
}

// leavesUnsure reports whether a write that ended so may have landed.
func leavesUnsure(status uint32) bool {
	return status == statusDisconnected || status == statusTimeout || status == statusPutInProgress
}
