package fault

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestARecoveredPanicIsPlacedWhereItHappened(t *testing.T) {
	defer func() {
		raised := Recovered(recover())
		if raised.File != "internal/fault/fault.go" || raised.Line == 0 || !strings.Contains(raised.Traceback, t.Name()) {
			t.Errorf("got %+v", raised)
		}
	}()
	_ = (*Error)(nil).Error()
}

func TestAPrintedPanicIsPlacedOutsideItsLibraries(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		file, line := rapid.StringMatching(`/lab/[a-z ]{1,9}\.go`).Draw(t, "file"), rapid.IntRange(1, 1e6).Draw(t, "line")
		printed := fmt.Sprintf("so far%spanic: no beam\n\ngoroutine 1 [running]:\nstrings.Repeat({0x1, 0x2})\n\t/usr/go/src/strings/strings.go:9 +0x1\n"+
			"main.(*ring).fit(...)\n\t%s:%d\nmain.main()\n\t/lab/Main.go:3 +0x2\n", rapid.SampledFrom([]string{"", "\n"}).Draw(t, "end"), file, line)
		all := ReadPanics(printed + printed)
		if len(all) != 2 || all[1].String() != fmt.Sprintf("%s line %d raised panic: no beam", file, line) || strings.Contains(all[0].Traceback, "0x") {
			t.Fatalf("got %+v", all)
		}
	})
}

func TestASecretIsHiddenWhereverAnExceptionIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.SampledFrom([]string{`password="QQ QQ"`, `{'api_key': 'QQ'}`, `c["SECRET_KEY"] = 'QQ'`, "postgres://a:QQQQQQ@db"}).Draw(t, "secret")
		text := strings.Repeat("é", rapid.IntRange(0, 1100).Draw(t, "before")) + " " + secret
		if safe := fmt.Sprintf("%#v", Exception{Message: text, Statement: text, Traceback: text}.Safe()); strings.Contains(safe, "Q") {
			t.Fatal(safe)
		}
	})
}

func FuzzReadPanics(f *testing.F) {
	f.Add("panic: x\n\ngoroutine 1 [running]:\ntandem/a.b()\n\tc.go:1\n")
	f.Fuzz(func(t *testing.T, printed string) {
		for _, raised := range ReadPanics(printed) {
			if utf8.RuneCountInString(raised.Traceback) > tracebackHead+tracebackTail+1 || !utf8.ValidString(raised.String()) {
				t.Fatalf("%q gives %+v", printed, raised)
			}
		}
	})
}
