package cli

import (
	"strings"
	"testing"
)

func TestALogSpellsControlCharactersOut(t *testing.T) {
	for _, asJSON := range []bool{false, true} {
		var log strings.Builder
		(&invocation{stderr: &log, json: asJSON}).logger().Warn("failed", "error", "a\x1b\u009b2J\u202eb")
		if got := log.String(); strings.ContainsAny(got, "\x1b\u009b\u202e") || !strings.Contains(got, `\u009b2J\u202eb`) {
			t.Errorf("the log is %q", got)
		}
	}
}
