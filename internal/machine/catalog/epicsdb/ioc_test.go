package epicsdb

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"tandem/internal/testenv"
)

// The IOC is never initialised, so it opens no socket.
func TestTheNamesAreThoseThatARealIOCLoads(t *testing.T) {
	const macros = "P=SR:,R=cam1:,OFF=,N=2"
	ioc := exec.CommandContext(t.Context(), testenv.Program(t, "softIoc"))
	ioc.Dir = testenv.WriteFiles(t, t.TempDir(), map[string]string{"a.db": awkward, "more.db": included})
	ioc.Stdin = strings.NewReader("dbLoadRecords a.db '" + macros + "'\ndbl\nexit\n")
	printed, err := ioc.CombinedOutput()
	var want, got []string
	for word := range strings.FieldsSeq(string(printed)) {
		if strings.HasPrefix(word, "SR:") {
			want = append(want, word)
		}
	}
	records, failed := parse(awkward, macros)
	for _, r := range records {
		got = append(got, r.Name)
	}
	if slices.Sort(want); len(want) != 8 || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; the IOC ended with %v after\n%s", got, failed, err, printed)
	}
}
