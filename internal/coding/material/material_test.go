package material

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"tandem/internal/testenv"
)

func TestMaterialIsTextFromAFileOrAPageAlike(t *testing.T) {
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"a.html": "<nav>Home</nav><h1>Fits</h1>\n\n<p>Use a &lt; b.</p>", "a.md": "Fits\nUse a < b.\n",
		"a.pdf": "%PDF-1.7", "zero.bin": "a\nb\x00", "huge.txt": strings.Repeat("x", maxMB<<20+1)})
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	for name, want := range map[string]string{"a.html": "Fits\nUse a < b.\n", "a.md": "Fits\nUse a < b.\n", "a.pdf": "", "zero.bin": "", "huge.txt": "", "missing": ""} {
		for _, source := range []string{filepath.Join(dir, name), server.URL + "/" + name} {
			if got, err := Read(t.Context(), source); got != want || (err != nil) != (want == "") {
				t.Errorf("%s gave %.50q, %v", source, got, err)
			}
		}
	}
}

func TestAPageIsReadInTheCharacterSetThatItsServerStates(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset="+r.URL.Path[1:])
		_, _ = w.Write([]byte("5 \xb5m"))
	}))
	defer server.Close()
	if got, err := Read(t.Context(), server.URL+"/ISO-8859-1"); got != "5 µm" {
		t.Errorf("%q, %v", got, err)
	}
	if got, err := Read(t.Context(), server.URL+"/utf-8"); err == nil || !strings.Contains(err.Error(), "is not UTF-8") {
		t.Errorf("%q, %v", got, err)
	}
}
