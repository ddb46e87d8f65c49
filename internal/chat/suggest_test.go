package chat

import (
	"strings"
	"testing"
)

func TestHabitSuggestsWhatUsuallyComesNext(t *testing.T) {
	for typed, want := range map[string]string{
		"":                                  "",
		"a,b,a":                             "b",
		"a,b,a,c,a,b,a":                     "b",
		"a,/quit,a":                         "",
		"set A 1,read B,set A 2":            "",
		"set A 1,read B,set A 2,read B,set": "read B",
	} {
		h := &history{lines: strings.FieldsFunc(typed, func(c rune) bool { return c == ',' })}
		if got := h.successor(); got != want {
			t.Errorf("after %q it suggests %q, not %q", typed, got, want)
		}
	}
}
