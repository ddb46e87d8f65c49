package display

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tandem/internal/config"
	"tandem/internal/sandbox"
)

// TestMain lets this executable stand in for a display program that prints its arguments.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "record" {
		_ = json.NewEncoder(os.Stdout).Encode(os.Args[2:])
		return
	}
	m.Run()
}

func workspace(t *testing.T) *config.Config {
	c, err := config.Parse(fmt.Sprintf(`
phoebus = { command = [%[1]q, "record"], server_port = 4918 }
pydm = { command = [%[1]q, "record", "--read-only"] }
[displays]
magnet = { program = "Phoebus", file = "my screens/a|b?#.bob", macros = { P = "SR01", T = "A & B" } }
web = { program = "phoebus", file = "https://screens.invalid/a b.bob", macros = { P = "SR01" } }
camera = { program = "pydm", file = "-c.ui", macros = { P = "CAM1", T = 'say "hi"' } }
plain = { program = "pydm", file = "/p.ui" }
xal = { command = [%[1]q, "record", "-Dseq={P}", "{file}", '{"t":"{T}"}', "{file}?p={P}"], file = "x.xml", macros = { P = "MEBT", T = "t" } }
`, os.Args[0]))
	if err != nil {
		t.Fatal(err)
	}
	c.Dir = "/lab"
	return c
}

// received launches a program, and returns the arguments that it got.
func received(t *testing.T, argv []string) (got []string) {
	log := filepath.Join(t.TempDir(), "log")
	launched, err := sandbox.Host{Audit: func(context.Context, []string) error { return nil }}.Launch(t.Context(), sandbox.Command{Argv: argv}, log)
	if err != nil {
		t.Fatal(err)
	}
	ended := <-launched.Ended
	printed, err := os.ReadFile(log)
	if err = errors.Join(ended, err, json.Unmarshal(printed, &got)); err != nil {
		t.Fatal(err)
	}
	return got
}

func TestEachProgramGetsItsOwnFormOfArguments(t *testing.T) {
	c, long := workspace(t), strings.Repeat("x", 200-len("-resource|https://screens.invalid/a%20b.bob?P="))
	for _, test := range []struct {
		display, p string
		want       []string
	}{
		{"magnet", "SR:C01{PS}", []string{"-server", "4918", "-resource", "file:///lab/my%20screens/a%7Cb%3F%23.bob?P=SR%3AC01%7BPS%7D&T=A+%26+B"}},
		{"web", long[1:], []string{"-server", "4918", "-resource", "https://screens.invalid/a%20b.bob?P=" + long[1:]}},
		{"web", long, []string{"-resource", "https://screens.invalid/a%20b.bob?P=" + long}},
		{"camera", "sr/cam/1", []string{"--read-only", "-m", `{"P":"sr/cam/1","T":"say \"hi\""}`, "/lab/-c.ui"}},
		{"plain", "", []string{"--read-only", "-m", "{}", "/p.ui"}},
		{"xal", "", []string{"-Dseq=MEBT", "/lab/x.xml", `{"t":"t"}`, "/lab/x.xml?p=MEBT"}},
		{"xal", "a{T}{file}", []string{"-Dseq=a{T}{file}", "/lab/x.xml", `{"t":"t"}`, "/lab/x.xml?p=a{T}{file}"}},
	} {
		given := map[string]string{}
		if test.p != "" {
			given["P"] = test.p
		}
		argv, err := Arguments(c, test.display, given)
		if err != nil {
			t.Fatal(err)
		}
		if got := received(t, argv); !slices.Equal(got, test.want) {
			t.Errorf("%s got\n%q, want\n%q", test.display, got, test.want)
		}
	}
	if c.Displays["magnet"].Macros["P"] != "SR01" {
		t.Error("a default was changed")
	}
}

func TestAValueThatCouldBeAnythingElseIsRefused(t *testing.T) {
	c := workspace(t)
	for _, value := range []string{
		"", "-main", "@args", "a -clean", "a,Q=1", "a&app=display_editor", "a|-resource", "a#b", "a?b", "a%26", "a+b", "a\nb", "a\x00",
		"$(HOME)", "a${T}", "a`id`", "a;b", `a"`, "a'", `a\b`, "a<b", "a*", "/etc/x", "./x", "a/../b", "http://x", "file:/x", "é", "a\xff", strings.Repeat("a", 201),
	} {
		for _, display := range []string{"magnet", "camera", "xal"} {
			if argv, err := Arguments(c, display, map[string]string{"P": value}); !errors.Is(err, BadMacro) {
				t.Errorf("%q gave %q, %v", value, argv, err)
			}
		}
	}
	if _, err := Arguments(c, "magnet", map[string]string{"T": "A & B"}); err != nil {
		t.Errorf("a default may be given back: %v", err)
	}
}

func TestOnlyWhatIsConfiguredCanBeNamed(t *testing.T) {
	c := workspace(t)
	if _, err := Arguments(c, "magnets", nil); !errors.Is(err, Unknown) || !strings.Contains(err.Error(), `"magnet"`) {
		t.Error(err)
	}
	for _, macro := range []string{"app", "file", "p"} {
		if _, err := Arguments(c, "xal", map[string]string{macro: "x"}); !errors.Is(err, BadMacro) || !strings.Contains(err.Error(), "P") {
			t.Errorf("%s: %v", macro, err)
		}
	}
}
