package procedure

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"tandem/internal/python"
	"tandem/internal/userfile"
)

// Bounds on what a procedure brings with it, all of which an approver is shown.
const (
	mostFiles   = 200
	mostFilesMB = 4
)

// Imports gathers the files that some code imports from folders, directly or not, beside those that it has already.
// The first folder that has a module gives it. Whatever this misses is not there when the code runs.
func Imports(code string, have map[string]string, folders ...fs.FS) (map[string]string, error) {
	files := maps.Clone(have)
	if files == nil {
		files = map[string]string{}
	}
	seen := map[string]bool{"tandem": true}
	for file := range files {
		top, _, _ := strings.Cut(strings.TrimSuffix(file, ".py"), "/")
		seen[top] = true
	}
	for unread := append(slices.Sorted(maps.Values(files)), code); len(unread) > 0; unread = unread[1:] {
		for _, module := range imported(unread[0]) {
			if seen[module] {
				continue
			}
			seen[module] = true
			found, err := moduleFiles(module, folders)
			if err != nil {
				return nil, err
			}
			maps.Copy(files, found)
			if err := checkFiles(files); err != nil {
				return nil, err
			}
			unread = append(unread, slices.Collect(maps.Values(found))...)
		}
	}
	return files, checkFiles(files)
}

// imported lists the top-level names in a source's import statements.
func imported(source string) (modules []string) {
	isName := func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	top := func(words string) string {
		words = strings.TrimSpace(words)
		return words[:len(words)-len(strings.TrimLeftFunc(words, isName))]
	}
	source = strings.NewReplacer("\\\r\n", " ", "\\\n", " ", "\t", " ").Replace(source)
	for statement := range strings.FieldsFuncSeq(source, func(r rune) bool { return strings.ContainsRune("\r\n;:", r) }) {
		statement, _, _ = strings.Cut(strings.TrimSpace(statement), "#")
		if rest, is := strings.CutPrefix(statement, "from "); is {
			modules = append(modules, top(rest))
		}
		if rest, is := strings.CutPrefix(statement, "import "); is {
			for item := range strings.SplitSeq(rest, ",") {
				modules = append(modules, top(item))
			}
		}
	}
	return slices.DeleteFunc(modules, func(name string) bool { return name == "" })
}

// moduleFiles reads a module's file, or all of a package's, from the first folder that has it.
func moduleFiles(module string, folders []fs.FS) (map[string]string, error) {
	for _, folder := range folders {
		paths, err := doublestar.Glob(folder, "{"+module+".py,"+module+"/**/*.py}", doublestar.WithFailOnIOErrors(), doublestar.WithFilesOnly())
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, userfile.Unreadable.New("the module %s cannot be read: %w", module, err)
		}
		files := map[string]string{}
		for _, file := range paths[:min(len(paths), mostFiles+1)] {
			if files[file], err = readFrom(folder, file); err != nil {
				return nil, err
			}
		}
		if len(files) > 0 {
			return files, nil
		}
	}
	return nil, nil //nolint:nilnil // it is installed, or missing
}

func readFrom(folder fs.FS, name string) (string, error) {
	file, err := folder.Open(name)
	if err != nil {
		return "", userfile.Unreadable.New("%w", err)
	}
	defer file.Close()
	return userfile.ReadFrom(file, name, python.MaxSourceMB)
}

func checkFiles(files map[string]string) error {
	size := 0
	for file, text := range files {
		size += len(text)
		odd := strings.HasPrefix(file, ".") || strings.ContainsFunc(file, func(r rune) bool { return r == '\\' || unicode.IsControl(r) })
		if odd || !fs.ValidPath(file) || path.Ext(file) != ".py" {
			return Bad.New("%.100q cannot be a file that a procedure imports", file)
		}
	}
	if len(files) > mostFiles || size > mostFilesMB<<20 {
		return Bad.New("a procedure imports at most %d files of its own, of %d MB together", mostFiles, mostFilesMB).
			WithHint("Install a large library as a package, with `tandem env add`.")
	}
	return nil
}
