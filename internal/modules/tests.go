package modules

import (
	_ "embed"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"tandem/internal/python"
	"tandem/internal/userfile"
)

//go:embed run_tests.py
var runTests string

// isTest reports whether a file is test.py, or has a name that pytest looks for.
func isTest(file string) bool {
	return file == "test.py" || strings.HasPrefix(file, "test_") && strings.HasSuffix(file, ".py") || strings.HasSuffix(file, "_test.py")
}

// Test is the request that runs a module's tests. It also brings its Dockerfile up to date.
func (s *Shelf) Test(name string) (python.Request, error) {
	m, files, err := s.load(name)
	if err != nil {
		return python.Request{}, err
	}
	origins, err := s.addTestFolders(name, files)
	if err != nil {
		return python.Request{}, err
	}
	_ = s.Contain(m) // a folder that cannot be written can still be tested, and `modules docs` says what is wrong
	request, err := s.testRequest(m, files)
	maps.Copy(request.Origins, origins)
	return request, err
}

func (s *Shelf) testRequest(m Module, files map[string]string) (python.Request, error) {
	tests := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(file string) bool { return !isTest(file) })
	request, err := s.request(m, files, runTests, append([]string{"test"}, tests...)...)
	if err == nil && len(tests) == 0 {
		err = Bad.New("modules/%s has no test.py", m.Name)
	}
	return request, err
}

// addTestFolders lays the Python files of each subfolder that has tests beside the module's own, and says where each is from.
func (s *Shelf) addTestFolders(name string, files map[string]string) (origins map[string]string, err error) {
	var below []string
	hasTests := map[string]bool{}
	err = fs.WalkDir(os.DirFS(s.path(name)), ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return userfile.Unreadable.New("modules/%s cannot be searched for tests: %w", name, err)
		case entry.IsDir() && file != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "site-packages"):
			return fs.SkipDir
		case path.Dir(file) != "." && path.Ext(file) == ".py" && entry.Name() != "__init__.py":
			below = append(below, file)
			hasTests[path.Dir(file)] = hasTests[path.Dir(file)] || isTest(entry.Name())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	origins = map[string]string{}
	for _, file := range below {
		folder, base := path.Dir(file), path.Base(file)
		if !hasTests[folder] {
			continue
		}
		if _, taken := files[base]; taken {
			return nil, Bad.New("modules/%s has two files named %s, and its tests run from one folder", name, base).WithHint("Rename %s.", file)
		}
		if files[base], err = userfile.Read(s.path(name, file), python.MaxSourceMB); err != nil {
			return nil, err
		}
		origins[base] = path.Join("modules", name, file)
	}
	return origins, nil
}
