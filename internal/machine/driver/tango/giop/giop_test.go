package giop

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"
)

func frame(little bool, flags, kind byte, id uint32, body []byte) []byte {
	if little {
		flags |= littleEndian
	}
	e := Encoder{Bytes: []byte{'G', 'I', 'O', 'P', 1, 2, flags, kind}, Little: little}
	e.Longs(len(body)+4, int(id))
	return append(e.Bytes, body...)
}

func unhex(text string) []byte {
	data, _ := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	return data
}

func TestBothByteOrdersAreReadAsTheStandardLaysThemOut(t *testing.T) {
	for _, text := range []string{
		"47494f50 01020001 00000024 00000007 00000000 00000000 00000002 b500 0102 00000003 00000000 0102030405060708",
		"47494f50 01020101 24000000 07000000 00000000 00000000 02000000 b500 0201 03000000 00000000 0807060504030201",
	} {
		id, d, err := (&replies{from: bytes.NewReader(unhex(text))}).next()
		if err != nil || id != 7 || outcome(d) != nil || d.Text() != "µ" || d.Uint(2) != 0x102 || d.Long() != 3 || d.Uint(8) != 0x0102030405060708 {
			t.Errorf("%s: %d, %v, %+v", text, id, err, d)
		}
	}
}

func TestRepliesSurviveAnyFragmentingAndInterleaving(t *testing.T) {
	type field struct {
		size   int
		number uint64
		text   string
	}
	fields := rapid.SliceOf(rapid.Custom(func(t *rapid.T) field {
		size := rapid.SampledFrom([]int{1, 2, 4, 8}).Draw(t, "size")
		return field{size, rapid.Uint64().Draw(t, "number") >> (64 - 8*size), rapid.StringMatching("[\x01-\u00ff]{0,9}").Draw(t, "text")}
	}))
	rapid.Check(t, func(t *rapid.T) {
		sent := rapid.SliceOfN(fields, 1, 4).Draw(t, "replies")
		var queues [][][]byte
		for id, fields := range sent {
			e := Encoder{Little: rapid.Bool().Draw(t, "little")}
			e.Longs(0, 1, 99) // no exception, and one service context
			e.Octets(make([]byte, id))
			e.Align(8)
			for _, f := range fields {
				e.Uint(f.size, f.number)
				e.Text(f.text)
			}
			var frames [][]byte
			for rest, kind := e.Bytes, byte(replyMessage); ; kind = fragmentMessage {
				n := 8 * rapid.IntRange(0, 6).Draw(t, "piece")
				if n > len(rest) {
					queues = append(queues, append(frames, frame(e.Little, 0, kind, uint32(id), rest)))
					break
				}
				frames, rest = append(frames, frame(e.Little, moreFragments, kind, uint32(id), rest[:n])), rest[n:]
			}
		}
		var stream []byte
		for len(queues) > 0 {
			i := rapid.IntRange(0, len(queues)-1).Draw(t, "next")
			if stream, queues[i] = append(stream, queues[i][0]...), queues[i][1:]; len(queues[i]) == 0 {
				queues = slices.Delete(queues, i, i+1)
			}
		}
		in := replies{from: iotest.OneByteReader(bytes.NewReader(stream))}
		for range sent {
			id, d, err := in.next()
			if err != nil || outcome(d) != nil {
				t.Fatal(err, d)
			}
			for _, want := range sent[id] {
				if got := (field{want.size, d.Uint(want.size), d.Text()}); got != want {
					t.Fatalf("got %v, want %v", got, want)
				}
			}
			if d.Uint(1); d.Err() == nil {
				t.Fatal("there is more than was sent")
			}
		}
		if in.held != 0 || len(in.begun) != 0 {
			t.Fatal("fragments were kept")
		}
	})
}

func TestWhatIsNotAReplyIsRefused(t *testing.T) {
	for words, stream := range map[string][]byte{
		"does not speak": []byte("HTTP/1.1 400 Bad Request"),
		"larger than":    unhex("47494f50 01020001 7fffffff"),
		"out of place":   frame(true, 0, fragmentMessage, 1, nil),
		"not a GIOP 1.2": frame(true, 0, requestMessage, 1, nil),
	} {
		if _, _, err := (&replies{from: bytes.NewReader(stream)}).next(); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func writeReference(e *Encoder) {
	alternate, profile := Encoder{Bytes: []byte{0}}, Encoder{Bytes: []byte{1, 1, 2}, Little: true}
	alternate.Text("::1")
	alternate.Uint(2, 81)
	profile.Text("first")
	profile.Uint(2, 80)
	profile.Octets([]byte("key\xff"))
	profile.Longs(1, 3)
	profile.Octets(alternate.Bytes)
	e.Text("IDL:Tango/Device_5:1.0")
	e.Longs(2, 1, 0, 0) // an empty profile of another kind comes first
	e.Octets(profile.Bytes)
}

func TestAReferenceGivesEveryAddress(t *testing.T) {
	want := Reference{Addresses: []string{"first:80", "[::1]:81"}, Key: "key\xff"}
	ior, forward := Encoder{Bytes: []byte{0}}, Encoder{}
	writeReference(&ior)
	if got, err := ParseIOR("IOR:" + hex.EncodeToString(ior.Bytes)); err != nil || !reflect.DeepEqual(got, want) {
		t.Error(got, err)
	}
	for n := range ior.Bytes {
		if _, err := ParseIOR("IOR:" + hex.EncodeToString(ior.Bytes[:n])); !errors.Is(err, ErrMalformed) {
			t.Errorf("cut at %d: %v", n, err)
		}
	}
	forward.Longs(3, 0)
	writeReference(&forward)
	if got := outcome(NewDecoder(forward.Bytes, false)); !reflect.DeepEqual(got, &Moved{To: want}) {
		t.Error(got)
	}
}

func FuzzReplies(f *testing.F) {
	var forward Encoder
	forward.Longs(3, 0)
	writeReference(&forward)
	f.Add(frame(false, 0, replyMessage, 1, forward.Bytes))
	f.Add(slices.Concat(frame(true, moreFragments, replyMessage, 1, make([]byte, 8)), frame(true, 0, fragmentMessage, 1, make([]byte, 9))))
	f.Fuzz(func(t *testing.T, stream []byte) {
		for in := (replies{from: bytes.NewReader(stream)}); ; {
			_, d, err := in.next()
			if err != nil {
				return
			}
			if moved, ok := errors.AsType[*Moved](outcome(d)); ok && len(moved.To.Addresses) == 0 {
				t.Fatal("moved to nowhere")
			}
			if len(d.Texts()) > len(stream) || d.at > len(d.data) {
				t.Fatal("more was read than was sent")
			}
		}
	})
}

func connect(t *testing.T, heartbeat time.Duration) (*Conn, net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	c, err := Dial(t.Context(), listener.Addr().String(), heartbeat)
	if err != nil {
		t.Fatal(err)
	}
	server, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close(); _ = server.Close() })
	return c, server
}

func TestARequestThatCouldNotBeFinishedNeverIs(t *testing.T) {
	c, server := connect(t, Heartbeat)
	const size = 32 << 20 // more than any socket buffers
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	err := c.Send(ctx, "key", "write", func(e *Encoder) { e.Octets(make([]byte, size)) }, func(*Decoder, error) { t.Error("it was answered") })
	if err == nil {
		t.Fatal("it was sent")
	}
	if c.Alive() {
		c.Close() // right only if nothing was written
		if n, _ := io.Copy(io.Discard, server); n > 0 {
			t.Errorf("%d bytes were left on a living connection", n)
		}
	} else if n, _ := io.Copy(io.Discard, server); n >= size {
		t.Errorf("%d bytes arrived", n)
	}
}

func TestAnIdleConnectionIsKeptInUse(t *testing.T) {
	_, server := connect(t, time.Millisecond)
	want, _ := request(1, "heartbeat", "_non_existent", nil)
	got := make([]byte, len(want))
	if _, err := io.ReadFull(server, got); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%q, %v", got, err)
	}
}
