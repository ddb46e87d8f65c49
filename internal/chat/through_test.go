package chat

import (
	"slices"
	"strings"
	"testing"
)

func TestAStreamIsPlainHoweverItIsCut(t *testing.T) {
	for size := 1; size < 9; size++ {
		var shown strings.Builder
		stream := &plainStream{to: &shown}
		for chunk := range slices.Chunk([]byte("5 µA → 🧲\r\x1b[8m\u009b2J\u202e\n"), size) {
			if n, err := stream.Write(chunk); n != len(chunk) || err != nil {
				t.Fatal(n, err)
			}
		}
		if want := "5 µA → 🧲\r" + `\x1b[8m\u009b2J\u202e` + "\n"; shown.String() != want {
			t.Errorf("in chunks of %d: %q", size, shown.String())
		}
	}
}
