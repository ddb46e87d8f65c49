// Package giop is the client's side of GIOP 1.2, CORBA's protocol over TCP, and of
// its encoding, CDR. It never repeats a request.
package giop

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	headerSize = 12
	// mostBytes bounds the replies that one connection is putting together. It is TANGO's own limit.
	mostBytes = 256 << 20

	littleEndian  = 1
	moreFragments = 2

	requestMessage  = 0
	replyMessage    = 1
	closeMessage    = 5
	errorMessage    = 6
	fragmentMessage = 7
)

// A UserException is one that the operation declares. Body holds its members.
type UserException struct {
	ID   string
	Body *Decoder
}

func (e *UserException) Error() string { return "the server raised " + e.ID }

// A SystemException comes from the server's ORB.
type SystemException struct {
	Name       string // such as OBJECT_NOT_EXIST
	NotStarted bool   // the operation certainly did not run
}

func (e *SystemException) Error() string { return "the server raised CORBA's " + e.Name }

// Moved says that the operation did not run, because the object is elsewhere.
type Moved struct{ To Reference }

func (*Moved) Error() string { return "the object has moved to another address" }

// request encodes a whole message.
func request(id uint32, key, operation string, arguments func(*Encoder)) ([]byte, error) {
	e := &Encoder{Bytes: append(make([]byte, 0, 256), 'G', 'I', 'O', 'P', 1, 2, 0, requestMessage)}
	e.Longs(0, int(id))
	e.Bytes = append(e.Bytes, 3, 0, 0, 0) // reply once the operation has run
	e.Uint(2, 0)                          // the target is given by its key
	e.Octets([]byte(key))
	e.Text(operation)
	e.Longs(0) // no service contexts
	if arguments != nil {
		e.Align(8)
		arguments(e)
	}
	binary.BigEndian.PutUint32(e.Bytes[8:], uint32(len(e.Bytes)-headerSize))
	return e.Bytes, e.Err
}

// replies puts replies together from their fragments, which may be interleaved.
type replies struct {
	from  io.Reader
	begun map[uint32][]byte // by request
	held  int               // bytes in begun
}

// next returns a whole reply, read as far as its status. After an error the stream is of no use.
func (r *replies) next() (id uint32, reply *Decoder, err error) {
	for {
		var head [headerSize + 4]byte
		if _, err := io.ReadFull(r.from, head[:headerSize]); err != nil {
			return 0, nil, err
		}
		flags, kind := head[6], head[7]
		d := &Decoder{data: head[:], at: 8, little: flags&littleEndian != 0}
		size := d.Uint(4)
		switch {
		case string(head[:4]) != "GIOP":
			return 0, nil, errors.New("the server does not speak GIOP")
		case kind == closeMessage:
			return 0, nil, io.EOF
		case kind == errorMessage:
			return 0, nil, errors.New("the server did not understand a request")
		case head[4] != 1 || head[5] != 2 || kind != replyMessage && kind != fragmentMessage || size < 4:
			return 0, nil, fmt.Errorf("%w: it is not a GIOP 1.2 reply", ErrMalformed)
		case size+uint64(r.held) > mostBytes:
			return 0, nil, fmt.Errorf("a reply is larger than %d MB", mostBytes>>20)
		}
		if _, err := io.ReadFull(r.from, head[headerSize:]); err != nil {
			return 0, nil, err
		}
		id = uint32(d.Uint(4))
		message, begun := r.begun[id]
		if begun != (kind == fragmentMessage) || begun && (message[6]^flags)&littleEndian != 0 {
			return 0, nil, fmt.Errorf("%w: a fragment is out of place", ErrMalformed)
		}
		r.held -= len(message)
		if !begun {
			message = head[:] // alignment counts from the first header
		}
		if message, err = r.extend(message, int(size)-4); err != nil {
			return 0, nil, err
		}
		if flags&moreFragments == 0 {
			delete(r.begun, id)
			return id, &Decoder{data: message, at: len(head), little: d.little}, nil
		}
		if r.begun == nil {
			r.begun = map[uint32][]byte{}
		}
		r.begun[id] = message
		r.held += len(message)
	}
}

// extend reads n more bytes, taking memory only as they arrive.
func (r *replies) extend(message []byte, n int) ([]byte, error) {
	for n > 0 {
		have, step := len(message), min(n, 1<<20)
		message = slices.Grow(message, step)[:have+step]
		if _, err := io.ReadFull(r.from, message[have:]); err != nil {
			return nil, err
		}
		n -= step
	}
	return message, nil
}

// outcome reads the rest of a reply's header, and leaves d at the result if there is one.
func outcome(d *Decoder) error {
	status := d.Long()
	for range d.Count(8) { // service contexts
		d.Long()
		d.Octets()
	}
	d.align(8)
	var raised error
	switch status {
	case 0:
	case 1:
		raised = &UserException{ID: d.Text(), Body: d}
	case 2:
		name, _, _ := strings.Cut(strings.TrimPrefix(d.Text(), "IDL:omg.org/CORBA/"), ":")
		d.Long() // the minor code
		raised = &SystemException{Name: name, NotStarted: d.Long() == 1}
	case 3, 4:
		raised = &Moved{To: readReference(d)}
	default:
		d.Fail("a reply has an unknown status")
	}
	if d.err != nil {
		return d.err
	}
	return raised
}
