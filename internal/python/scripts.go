package python

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/userfile"
)

// NoScript is the fault of a name that is not one of the workspace's scripts.
var NoScript = fault.Define("execute.no_script", fault.NotFound, "list_scripts shows what is in the workspace's scripts/ folder.")

// A Script is a file in the workspace's scripts/ folder.
type Script struct {
	Name string `json:"name"` // its path there
	Doc  string `json:"doc"`
}

// scriptNames leaves out the files that are only there to be imported.
func (r *Runner) scriptNames() []string {
	return slices.DeleteFunc(r.scriptFiles(), func(name string) bool { return strings.HasPrefix(path.Base(name), "_") })
}

func (r *Runner) scriptFiles() (names []string) {
	// A folder that cannot be listed stands in for its scripts, so that whoever reads them meets its error.
	_ = fs.WalkDir(os.DirFS(r.config.Path("scripts")), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) || err == nil && entry.Type().IsRegular() && path.Ext(name) == ".py" {
			names = append(names, name)
		}
		return nil
	})
	return names
}

// Scripts lists those whose name or docstring holds every word of a filter, in any letter case.
func (r *Runner) Scripts(filter string) []Script {
	scripts := []Script{}
next:
	for _, name := range r.scriptNames() {
		request, err := r.Script(name, nil)
		script := Script{Name: name, Doc: Docstring(request.Source)}
		if err != nil {
			script.Doc = err.Error()
		}
		for word := range strings.FieldsSeq(strings.ToLower(filter)) {
			if !strings.Contains(strings.ToLower(script.Name+" "+script.Doc), word) {
				continue next
			}
		}
		scripts = append(scripts, script)
	}
	return scripts
}

// Script is the request that runs one of the workspace's scripts. Its ".py" may be left out.
func (r *Runner) Script(name string, args []string) (Request, error) {
	names := r.scriptNames()
	for _, known := range names {
		if known == name || known == name+".py" {
			return r.FromFile(filepath.Join(r.config.Path("scripts"), known), args)
		}
	}
	return Request{}, NoScript.New("there is no script %.100q%s", name, fault.DidYouMean(name, names))
}

// FromFile is the request that runs a file as it is now.
func (r *Runner) FromFile(path string, args []string) (Request, error) {
	source, err := userfile.Read(path, MaxSourceMB)
	request := Request{Name: filepath.Base(path), Source: source, Args: args}
	folder, _ := filepath.Abs(filepath.Dir(path)) // it has just been read
	if below, _ := filepath.Rel(r.config.Path("scripts"), folder); filepath.IsLocal(below) && below != "." {
		request.Folder = below
	}
	return request, err
}

// Docstring is the triple-quoted text that opens a script, after any comments, up to 1,000 bytes.
func Docstring(source string) string {
	for source = strings.TrimSpace(source); strings.HasPrefix(source, "#"); source = strings.TrimSpace(source) {
		_, source, _ = strings.Cut(source, "\n")
	}
	for _, quote := range []string{`"""`, `'''`} {
		if rest, opens := strings.CutPrefix(strings.TrimLeft(source, "rRuU"), quote); opens {
			doc, _, _ := strings.Cut(rest, quote)
			doc = strings.TrimSpace(strings.ReplaceAll(doc, "\r\n", "\n"))
			return block.Clip(doc, 1000)
		}
	}
	return ""
}

// HasScripts reports whether the workspace has any.
func (r *Runner) HasScripts() bool { return len(r.scriptNames()) > 0 }
