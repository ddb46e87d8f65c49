package channel

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestEveryTypeOfItemComesBackFromItsBytesInEitherOrder(t *testing.T) {
	for item, numbers := range map[Item][]float64{
		Int8: {-128, 127}, Uint8: {1, 255}, Int16: {-32768, 258}, Uint16: {258, 65535}, Int32: {-1 << 31, 258}, Uint32: {258, 1<<32 - 1},
		Int64: {-1 << 63, 1 << 53}, Uint64: {258, 1 << 63}, Float32: {0.1, -3e38}, Float64: {0.1, math.Inf(-1)},
	} {
		data := make([]byte, 2*item.Size())
		item.Encode(data, numbers)
		little := item.Decode(data, false)
		slices.Reverse(data)
		big := item.Decode(data, true)
		slices.Reverse(big)
		if !slices.Equal(little, numbers) || !slices.Equal(big, numbers) {
			t.Errorf("%s: %v came back as %v and %v", item, numbers, little, big)
		}
	}
}

func TestShorten32AgreesWithTheShortestText(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	check := func(x float32) {
		want, _ := strconv.ParseFloat(strconv.FormatFloat(float64(x), 'g', -1, 32), 64)
		if got := Shorten32(x); math.Float64bits(got) != math.Float64bits(want) && !math.IsNaN(want) {
			t.Fatalf("%v became %v", want, got)
		}
	}
	for i := range 500_000 {
		check(math.Float32frombits(r.Uint32()))
		check(float32(r.IntN(100_000)) / float32(math.Pow10(r.IntN(12))))
		check(float32(math.Ldexp(float64(i%64), i/64%100-60)))
	}
}
