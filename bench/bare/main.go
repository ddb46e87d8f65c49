// Bare is the floor for a scan: on one Channel Access connection, with no search and no checks, it
// puts 1,000 values with completion, and after each reads ten channels in one batch.
package main

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"math"
	"net"
	"os"
)

const (
	version, read, create, write = 0, 15, 18, 19
	double, minorVersion         = 6, 13
)

type header struct {
	Command, Size, Type, Count uint16
	First, Second              uint32
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	conn, err := net.Dial("tcp4", "127.0.0.1:"+os.Getenv("EPICS_CA_SERVER_PORT"))
	check(err)
	in, out := bufio.NewReader(conn), bufio.NewWriter(conn)
	say := func(h header, payload []byte) {
		h.Size = uint16(len(payload))
		check(binary.Write(out, binary.BigEndian, h))
		_, _ = out.Write(payload) // Flush reports it
	}
	hear := func(command uint16) (h header, payload []byte) {
		for check(out.Flush()); h.Command != command; {
			check(binary.Read(in, binary.BigEndian, &h))
			payload = make([]byte, h.Size)
			_, err := io.ReadFull(in, payload)
			check(err)
		}
		return h, payload
	}
	open := func(name string) uint32 {
		say(header{Command: create, Second: minorVersion}, append([]byte(name), make([]byte, 8-len(name)%8)...))
		h, _ := hear(create)
		return h.Second
	}
	say(header{Command: version, Count: minorVersion}, nil)
	knob, readbacks := open("S:SP"), [10]uint32{}
	for i := range readbacks {
		readbacks[i] = open(fmt.Sprint("S:RB", i))
	}
	for x := range 1000 {
		say(header{Command: write, Type: double, Count: 1, First: knob}, binary.BigEndian.AppendUint64(nil, math.Float64bits(float64(x))))
		hear(write)
		for _, id := range readbacks {
			say(header{Command: read, Type: double, Count: 1, First: id}, nil)
		}
		for i := range readbacks {
			if _, value := hear(read); math.Float64frombits(binary.BigEndian.Uint64(value)) != float64(x+i) {
				log.Fatal("it read a wrong value")
			}
		}
	}
}
