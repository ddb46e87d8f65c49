package config

import (
	"errors"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tandem/internal/testenv"
)

func parse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAnEmptyFileGivesTheDefaults(t *testing.T) {
	if got := parse(t, ""); !reflect.DeepEqual(*got, Default()) {
		t.Errorf("got %+v", got)
	}
}

func TestAFaultyFileIsRefusedWithItsCause(t *testing.T) {
	for text, words := range map[string]string{
		"\n[control]\nread_ony = true":                       `line 3: unknown key "control.read_ony" (did you mean "read_only"?)`,
		"[polcy]\nwrite = 'deny'":                            `did you mean "policy"`,
		"[budget.projects.linac]\ndaily_token = 1":           `did you mean "daily_tokens"`,
		"[models.m]\nmodel = 'x'\napi_key = 'secret'":        `did you mean "api_key_env"`,
		"[control]\noperator = 'ada'":                        "top of the file",
		"[control]\nread_only = 'yes'":                       "line 2",
		"[control]\nread_only = True":                        "in lower case",
		"[control]\nsystem = “epics”":                        "straight quotes",
		`operator = "LAB\Users"`:                             "single quotes",
		"[control]\nread_only = true\nREAD_ONLY = false":     `"READ_ONLY" and "read_only" are the same key`,
		"[models.m]\nmodel = 'x'\nModel = 'y'":               "the same key",
		"[control]\nsystem = 'epic'":                         `did you mean "epics"`,
		"[control]\nsystem='epics'\n[policy]\nwrite='allow'": "a person approves every write",
		"[control]\ntimeout = 'soon'":                        "not a duration",
		"[control]\ntimeout = -1":                            "not a duration",
		"[control]\ntimeout = nan":                           "not a duration",
		"[errors]\nreport_every = -1":                        "not a duration",
		"[errors.webhook]\nurl = 'http://a'\nurl_env = 'A'":  "errors.webhook takes url or url_env",
		"[server.webhook]\nurl = 'a'":                        "server.webhook.url must be a URL",
		"[code]\nprocesses = 15":                             "code.processes must be 16",
		"[models.m]\nmodel = 'x'\nfallback = 'm'":            "must name another",
		"[approval]\ntimeout = 0":                            "more than 0",
		"[budget]\ndaily_usd = nan":                          "finite",
		"[budget]\ndaily_tokens = -1":                        "0 or more",
		"[models.m]\nmodel = 'x'\nmax_output_tokens = -1":    "more than 0",
		"model = 'locl'\n[models.local]\nmodel = 'x'":        `did you mean "local"`,
	} {
		if _, err := Parse(text); !errors.Is(err, Bad) || !strings.Contains(err.Error(), words) {
			t.Errorf("%q gave %v, want %s", text, err, words)
		}
	}
}

func TestADurationIsTextOrSeconds(t *testing.T) {
	for text, want := range map[string]time.Duration{`2`: 2 * time.Second, `0.5`: time.Second / 2, `1e-3`: time.Millisecond, `1_000`: 1000 * time.Second,
		`"2"`: 2 * time.Second, `"500 MS"`: time.Second / 2, `"1h30m"`: 90 * time.Minute} {
		if got := parse(t, "[control]\ntimeout = "+text).Control.Timeout.Duration; got != want {
			t.Errorf("%s gave %s", text, got)
		}
	}
}

func TestAnyDurationReadsBackFromItsTextAndItsSeconds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := time.Duration(rapid.Int64Range(0, 1e10).Draw(t, "milliseconds")) * time.Millisecond
		for _, text := range []string{want.String(), strings.ToUpper(strings.Replace(want.String(), "h", " h ", 1)), strconv.FormatInt(want.Milliseconds(), 10) + "e-3"} {
			if got, err := ParseDuration(text); err != nil || got != want {
				t.Fatalf("%q gave %s, %v", text, got, err)
			}
		}
	})
}

func FuzzNoFileAllowsUnapprovedWritesToARealMachine(f *testing.F) {
	f.Add("[control]\nsystem = 'SIM'\ntimeout = '1h 30m'\n[policy]\nwrite = 'Allow'\n[models.m]\nmodel = 'x'")
	f.Add("[displays.a]\ncommand = ['x', '-a={P}', '{file}']\nfile = 'http://h/a'\nmacros = {P = 'A'}\n[budget.projects.a]\ndaily_token = 1")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Parse(text)
		if err != nil && !errors.Is(err, Bad) || err == nil && (c.Control.Timeout.Duration <= 0 || c.Control.System != "sim" && c.Policy.Write != Ask && c.Policy.Write != Deny) {
			t.Fatalf("%+v, %v", c, err)
		}
	})
}

func TestALimitOfZeroIsALimit(t *testing.T) {
	b := parse(t, "[budget]\ndaily_tokens = 0\nthread_usd = 0\n[budget.agents.a]\ndaily_usd = 0.0").Budget
	if *b.DailyTokens != 0 || *b.ThreadUSD != 0 || *b.Agents["a"].DailyUSD != 0 || b.DailyUSD != nil || *Default().Budget.DailyTokens == 0 {
		t.Errorf("got %+v", b)
	}
}

func TestTheWorkspaceIsTheNamedFolderOrElseTheNearestAbove(t *testing.T) {
	top := testenv.WriteFiles(t, t.TempDir(), map[string]string{FileName: "\ufeffoperator = 'ada'\r\n", "a/b/x": "", "other/" + FileName: ""})
	t.Chdir(filepath.Join(top, "a", "b"))
	for _, c := range [][3]string{{"", "", top}, {"", top + "/other", top + "/other"}, {top, top + "/other", top}, {top + "/a", "", ""}} {
		t.Setenv("TANDEM_DIR", c[1])
		if got, err := Find(c[0]); got != c[2] || errors.Is(err, NoWorkspace) != (c[2] == "") {
			t.Errorf("%q gave %q (%v)", c, got, err)
		}
	}
	for variable, want := range map[string]string{"": "ada", "bob": "bob"} {
		t.Setenv("TANDEM_OPERATOR", variable)
		if c, err := Load(top); err != nil || c.Operator != want {
			t.Errorf("got %+v (%v)", c, err)
		}
	}
}
