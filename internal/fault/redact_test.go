package fault

import "testing"

func TestSecretsAreHiddenAndTheRestIsKept(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://ada:p@ss@db/x":                  "postgres://ada:[hidden]@db/x",
		"https://h/a?token=abc&b=1":                 "https://h/a?token=[hidden]&b=1",
		`{"api_key": "abc"}`:                        `{"api_key": "[hidden]"}`,
		"Authorization: Bearer abcdefghijklmnop":    "Authorization: Bearer [hidden]",
		"the key sk-abcdefghijklmnop is wrong":      "the key [hidden] is wrong",
		`api_key_env = "MY_KEY"; daily_tokens = 5`:  `api_key_env = "MY_KEY"; daily_tokens = 5`,
		"tango://host:10000/a/b/c of task-12345678": "tango://host:10000/a/b/c of task-12345678",
	} {
		if got := Redact(text); got != want {
			t.Errorf("%s gives %s", text, got)
		}
	}
}
