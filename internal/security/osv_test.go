package security

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestAnAdvisoryCoversLocalBuildsAndNamesAFixThatItDoesNotList(t *testing.T) {
	const overlapping = `"versions": ["1.5", "1.6"], "ranges": [{"type": "ECOSYSTEM", "events": [{"introduced": "1.1"}, {"fixed": "1.7"}, {"introduced": "0"}, {"fixed": "1.6"}]}]`
	for _, c := range []struct{ affected, version, want string }{
		{overlapping, "1.5", "[1.7]"},
		{overlapping, "1.6", "[1.7]"},
		{overlapping, "1.7", "[]"},
		{`"ranges": [{"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"last_affected": "2.0.1"}]}]`, "2.0.1+cpu", "[none]"},
		{`"versions": ["2.0.1"]`, "2.0.1+cpu", "[none]"},
	} {
		service := httptest.NewServer(http.HandlerFunc(func(to http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(to, `{"vulns": [{"id": "A", "affected": [{"package": {"ecosystem": "PyPI", "name": "p"}, %s}]}]}`, c.affected)
		}))
		found, err := Scan(t.Context(), nil, service.URL, map[string]string{"p": c.version})
		service.Close()
		var fixes []string
		for _, v := range found {
			fixes = append(fixes, cmp.Or(v.Fixed, "none"))
		}
		if got := fmt.Sprint(fixes); err != nil || got != c.want {
			t.Errorf("%s against %s has the fixes %s, not %s (%v)", c.version, c.affected, got, c.want, err)
		}
	}
}
