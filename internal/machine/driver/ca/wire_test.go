package ca

import (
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

func message(h header, payload []byte) []byte {
	out := h.append(nil, len(payload))
	copy(out[len(out)-padded(len(payload)):], payload)
	return out
}

// conversation is a server that opens a channel and answers a read with what a write of v carries.
func conversation(s shape, v channel.Value) []byte {
	written, items, _, _ := split(s.appendWrite(nil, header{}, v))
	reply := header{command: cmdReadNotify, dataType: uint16(s.native + withControl), count: 1, p1: statusNormal, p2: wiretest.Get}
	data := slices.Concat(
		message(header{command: cmdVersion, count: minorVersion}, nil),
		message(header{command: cmdCreateChan, dataType: uint16(s.native), count: s.capacity, p1: wiretest.Channel, p2: 9}, nil))
	if s.native != dbrString {
		data = append(data, message(reply, make([]byte, 424))...)
	}
	reply.dataType, reply.count = uint16(s.native+withTime), written.count
	return append(data, message(reply, append(make([]byte, s.native.valueOffset()), items...))...)
}

func randomValue(random *rand.Rand) (shape, channel.Value) {
	s := shape{native: dbr(random.IntN(7)), capacity: []uint32{1, 5, 3000, 70_000}[random.IntN(4)]}
	number := func() float64 {
		if whole := s.describe().Integer; whole != nil {
			return whole.Min + math.Floor(random.Float64()*(whole.Max-whole.Min+1))
		}
		if s.native == dbrEnum {
			return float64(random.IntN(16))
		}
		return float64(random.Int32N(1<<20)-1<<19) / 2
	}
	var numbers []float64
	var texts []string
	for range s.capacity - random.Uint32N(min(s.capacity, 6)) {
		if s.native == dbrString {
			texts = append(texts, strings.Repeat("é", random.IntN(20)))
		} else {
			numbers = append(numbers, number())
		}
	}
	switch s.kind() {
	case channel.KindText:
		return s, channel.Text(texts[0])
	case channel.KindTexts:
		return s, channel.Texts(texts)
	case channel.KindNumbers:
		return s, channel.Numbers(numbers)
	}
	return s, channel.Number(numbers[0])
}

func TestAnyValueSurvivesTheWireHoweverItIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 13))
	for range 300 {
		s, want := randomValue(random)
		player := wiretest.New(connect, "X")
		err := player.Play(conversation(s, want), 1+random.IntN(200))
		if err != nil || len(player.Readings) != 1 || !player.Readings[0].Value.Equal(want) {
			t.Fatalf("%+v = %s: %v, %v", s, want, err, player.Log)
		}
	}
}

func TestAReplyThatCannotBeRightIsAnError(t *testing.T) {
	opened := slices.Concat(message(header{command: cmdVersion, count: minorVersion}, nil),
		message(header{command: cmdCreateChan, dataType: uint16(dbrDouble), count: 9, p1: wiretest.Channel}, nil))
	for want, h := range map[string]header{
		"too short":     {dataType: uint16(dbrDouble + withTime), count: 9, p1: statusNormal},
		"not asked for": {dataType: uint16(dbrLong + withTime), count: 1, p1: statusNormal},
		"could not get": {dataType: uint16(dbrDouble + withTime), count: 1, p1: statusGetFailed},
	} {
		h.command, h.p2 = cmdReadNotify, wiretest.Get
		player := wiretest.New(connect, "X")
		err := player.Play(slices.Concat(opened, message(h, make([]byte, 24))), 1000)
		if err != nil || len(player.Readings) != 0 || !strings.Contains(strings.Join(player.Log, ""), want) {
			t.Errorf("%s: %v, %v", want, err, player.Log)
		}
	}
	huge := header{count: 1 << 20}.append(nil, 0)
	wire.PutUint32(huge[16:], epics.LargestMessage+8)
	if wiretest.New(connect, "X").Play(huge, 1000) == nil {
		t.Error("a message over the limit was awaited")
	}
}

func TestAWriteThatAGatewayLostIsNotARefusal(t *testing.T) {
	for status, want := range map[uint32]string{statusDisconnected: "true", statusPutInProgress: "true", statusPutFailed: "false"} {
		player := wiretest.New(connect, "X")
		err := player.Play(message(header{command: cmdWriteNotify, p1: status, p2: wiretest.Channel}, nil), 16)
		if err != nil || !strings.HasSuffix(player.Log[0], want+"\n") {
			t.Errorf("status %d: %v, %v", status, err, player.Log)
		}
	}
}

func FuzzReceive(f *testing.F) {
	f.Add(conversation(shape{native: dbrDouble, capacity: 1}, channel.Number(1)))
	f.Add(conversation(shape{native: dbrEnum, capacity: 1}, channel.Number(1)))
	f.Add(conversation(shape{native: dbrChar, capacity: 9}, channel.Text("long")))
	f.Add(conversation(shape{native: dbrString, capacity: 2}, channel.Texts([]string{"a", "b"})))
	f.Add(message(header{command: cmdError, p2: statusTooLarge}, message(header{command: cmdReadNotify, p2: wiretest.Get}, []byte("why"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		answers(data, netip.IPv4Unspecified(), func(uint32, epics.Server) {})
		whole, cut := wiretest.New(connect, "X.$"), wiretest.New(connect, "X.$")
		if (whole.Play(data, len(data)) == nil) != (cut.Play(data, 3) == nil) || !slices.Equal(whole.Log, cut.Log) {
			t.Errorf("whole: %v\ncut: %v", whole.Log, cut.Log)
		}
	})
}
