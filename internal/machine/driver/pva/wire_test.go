package pva

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/epics"
	"tandem/internal/machine/driver/epics/wiretest"
)

// A script is what a server sends, in one byte order and in segments of one size.
type script struct {
	data    []byte
	big     bool
	segment int
}

func (s *script) send(command byte, body func(writer)) {
	var payload []byte
	body(writer{&payload, s.big})
	w := writer{&s.data, s.big}
	segments := slices.Collect(slices.Chunk(payload, s.segment))
	for i, segment := range segments {
		start := w.begin(command)
		if i > 0 {
			s.data[start-6] |= flagLast
		}
		if i < len(segments)-1 {
			s.data[start-6] |= flagFirst
		}
		w.bytes(segment...)
		w.end(start)
		w.bytes(magic, version, flagControl, 0, 1, 2, 3, 4) // control messages may come between
	}
}

// conversation prepares a put, a get and a monitor of a structure whose value follows
// some padding fields, and answers the get with what a write of v carries.
func conversation(big bool, segment, padding int, c code, v channel.Value) []byte {
	s := &script{big: big, segment: segment}
	s.data = []byte{magic, version, writer{big: big}.flags() | flagControl, controlByteOrder, 0, 0, 0, 0}
	s.send(cmdValidation, func(w writer) { w.bytes(0, 0, 0, 0, 0, 0, 1, 2, 'c', 'a') })
	s.send(cmdValidated, func(w writer) { w.bytes(0xFF) })
	s.send(cmdCreateChannel, func(w writer) { w.uint32(wiretest.Channel); w.uint32(9); w.bytes(0xFF) })
	reply := func(command byte, op uint32, subcommand byte, rest func(writer)) {
		s.send(command, func(w writer) { w.uint32(op); w.bytes(subcommand, 0xFF); rest(w) })
	}
	reply(cmdPut, 1, subInit, func(w writer) {
		w.bytes(0xFD)
		w.uint16(7)
		w.structure(padding + 1)
		for i := range padding {
			w.text(fmt.Sprint("pad", i))
			w.bytes(byte(codeAny))
		}
		w.text("value")
		w.bytes(byte(c))
	})
	cached := func(w writer) { w.bytes(0xFE); w.uint16(7) }
	reply(cmdGet, 2, subInit, cached)
	reply(cmdMonitor, 3, subInit, cached)
	reply(cmdGet, 2, 0, func(w writer) { w.value(target{&node{code: c}, padding + 1}, v) })
	return s.data
}

func randomValue(random *rand.Rand) (code, channel.Value) {
	c := []code{0x20, 0x21, 0x22, 0x23, 0x24, 0x25, 0x26, 0x27, codeFloat, codeDouble, codeString}[random.IntN(11)]
	count := []int{1, 0, 253, 254, 255, 1000}[random.IntN(6)]
	numbers, texts := make([]float64, count), make([]string, count)
	for i := range count {
		texts[i], numbers[i] = strings.Repeat("x", random.IntN(300)), float64(random.Int32N(1<<20)-1<<19)/2
		if whole := epics.Whole(8*c.width(), c.isSigned()); c.isInteger() {
			numbers[i] = math.Round(whole.Min + random.Float64()*(whole.Max-whole.Min))
		}
	}
	switch {
	case count == 1 && c == codeString:
		return c, channel.Text(texts[0])
	case count == 1:
		return c, channel.Number(numbers[0])
	case c == codeString:
		return c | formVariable, channel.Texts(texts)
	}
	return c | formVariable, channel.Numbers(numbers)
}

func TestAnyValueSurvivesEitherByteOrderAndAnySegments(t *testing.T) {
	random := rand.New(rand.NewPCG(50, 75))
	for range 500 {
		c, want := randomValue(random)
		big := random.IntN(2) == 0
		player := wiretest.New(connect, "X")
		err := player.Play(conversation(big, 1+random.IntN(300), random.IntN(140), c, want), 1+random.IntN(200))
		if err != nil || len(player.Readings) != 1 || !player.Readings[0].Value.Equal(want) {
			t.Fatalf("%#x = %s: %v, %v", c, want, err, player.Log)
		}
		if player.Out[2] != (writer{big: big}).flags() {
			t.Fatalf("the client answered in the other byte order: % x", player.Out[:8])
		}
	}
}

func TestBytesAreInTheSpecifiedOrder(t *testing.T) {
	for big, want := range map[bool][]byte{
		true:  {8, 0x01, 0, 0, 0, 0, 0, 0, 0, 2, 0xFF, 0xFE, 0x12, 0x34},
		false: {8, 0, 0, 0, 0, 0, 0, 0, 0x01, 2, 0xFE, 0xFF, 0x34, 0x12},
	} {
		var got []byte
		writer{&got, big}.value(target{&node{code: 0x29}, 56}, channel.Numbers([]float64{-2, 0x1234}))
		if !bytes.Equal(got, want) {
			t.Errorf("big %v: % x", big, got)
		}
	}
}

func TestFieldsThatAreNotUsedAreSteppedOver(t *testing.T) {
	cache := typeCache{}
	top := cache.read(&reader{data: []byte("\x80\x00\x07" +
		"\x01a\x30\x10" + "\x01b\x39\x02" + "\x01c\x83\x05" + // bounded and fixed arrays, a bounded string
		"\x01d\x88\x80\x00\x01\x01x\x21" + "\x01e\x81\x00\x02\x01s\x60\x01i\x22" + "\x01f\x8A" + "\x05value\x21")}, 0)
	r := &reader{big: true, data: []byte("\x01\x01" +
		"\x02ab" + "1122" + "\x01c" + "\x03\x0111\x00\x0122" + "\x013333" + "\x02\x01\x60\x02hi\x01\xFF" + "\x01\x02")}
	s := newSample(top)
	if s.decode(r, top, cache); r.err != nil || len(r.data) != 0 || s.value.Number != 258 {
		t.Errorf("%v, %q left, value %s", r.err, r.data, s.value)
	}
}

func TestATypeThatUnfoldsWithoutLimitIsRefused(t *testing.T) {
	cache, r := typeCache{}, &reader{data: []byte("\xFD\x00\x00\x80\x00\x00")}
	for cache.read(r, 0) != nil {
		r.data = []byte("\xFD\x00\x00\x80\x00\x02\x01a\xFE\x00\x00\x01b\xFE\x00\x00") // two of the last type
	}
	deep := &reader{data: bytes.Repeat([]byte("\x80\x00\x01\x01a"), 1000)}
	if cache.read(deep, 0); !errors.Is(r.err, errComplexType) || !errors.Is(deep.err, errComplexType) {
		t.Errorf("wide: %v; deep: %v", r.err, deep.err)
	}
}

func TestSearchesFitADatagram(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	queries := make([]epics.Query, 500)
	for i := range queries {
		queries[i].Name = strings.Repeat("x", 1+random.IntN(500))
	}
	for len(queries) > 0 {
		data, packed := datagram(queries, 1, true)
		if _, size, _ := split(data); size != len(data) || size > epics.LargestDatagram {
			t.Fatalf("%d names take %d bytes, and the header says %d", packed, len(data), size)
		}
		queries = queries[packed:]
	}
}

func FuzzReceive(f *testing.F) {
	f.Add(conversation(false, 1000, 1, codeDouble, channel.Number(1)))
	f.Add(conversation(true, 9, 0, codeString|formVariable, channel.Texts([]string{"a", "b"})))
	f.Add(conversation(true, 1000, 2, 0x28, channel.Numbers([]float64{65, 0})))
	f.Fuzz(func(t *testing.T, data []byte) {
		answers(data, netip.IPv4Unspecified(), func(uint32, epics.Server) {})
		whole, cut := wiretest.New(connect, "X.$"), wiretest.New(connect, "X.$")
		if (whole.Play(data, len(data)) == nil) != (cut.Play(data, 3) == nil) || !slices.Equal(whole.Log, cut.Log) {
			t.Errorf("whole: %v\ncut: %v", whole.Log, cut.Log)
		}
	})
}

// FuzzDecode reads a type and then its data, with no framing for the fuzzer to get past.
func FuzzDecode(f *testing.F) {
	f.Add([]byte("\x80\x00\x01\x05value\x80\x00\x02\x05index\x22\x07choices\x68" + "\x01\x01" + "\x01\x00\x00\x00\x02\x01a\x01b"))
	f.Add([]byte("\x80\x00\x02\x05value\x82\x01u\x89\x81\x00\x01\x01s\x60" + "\x01\x01" + "\x2B\x00" + "\x01\x01\x00\x01x"))
	f.Fuzz(func(t *testing.T, data []byte) {
		cache, r := typeCache{}, &reader{data: data}
		top := cache.read(r, 0)
		if top == nil || top.code != codeStruct {
			return
		}
		s := newSample(top)
		s.decode(r, top, cache)
		if got, err := s.reading(false); err == nil && len(got.Value.Numbers)+len(got.Value.Texts) > len(data) {
			t.Errorf("%d bytes gave %s", len(data), got.Value)
		}
	})
}
