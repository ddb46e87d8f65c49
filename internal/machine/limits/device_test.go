package limits

import (
	"fmt"
	"strings"
	"testing"
)

func TestHaltAndExpectAreReadMergedAndChecked(t *testing.T) {
	const family = "[\"S:*\"]\nhalt = { channel = \"S:*:STOP\", value = 1 }\nreadback = \"S:*:STA\"\n"
	var states []string
	for i := range 40 {
		states = append(states, fmt.Sprintf(`State%d = "On"`, i))
	}
	set, err := Parse(family+`expect = { Open = "Opened", open = 1, `+strings.Join(states, ", ")+" }", "epics")
	if err != nil {
		t.Fatal(err)
	}
	rule, err := set.Rule("epics", "S:X")
	if err != nil || rule.Halt.String() != "S:X:STOP = 1" || rule.Expect["Open"].Text != "Opened" || len(rule.Expect) != 42 {
		t.Fatalf("got %+v, %v", rule, err)
	}
	for text, want := range map[string]string{
		family + "[\"*:X\"]\nhalt = { channel = \"OTHER\" }": "disagree: halt",
		"[\"S:X\"]\nexpect = { Open = \"Opened\" }":          "needs a readback",
		"[\"S:X\"]\nhalt = \"S:X:STOP\"":                     "halt must name a channel",
		"[\"S:X\"]\nhalt = { chanel = \"S\" }":               `did you mean "channel"`,
		"[\"S:X\"]\nhalt = { channel = \"S:*\" }":            "has a wildcard",
		"[\"S:X\"]\n[\"S:X\".halt]":                          "on one line",
	} {
		set, err := Parse(text, "epics")
		if err == nil {
			_, err = set.Rule("epics", "S:X")
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
