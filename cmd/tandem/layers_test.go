package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tandem/internal/testenv"
)

// layers lists the packages under internal/ from the top down. A package may import its own
// subpackages and parents, and those of later rows. A name stands for its subpackages too.
var layers = [][]string{
	{"cli"},
	{"chat", "server", "eval"},
	{"ops"},
	{"doctor"},
	{"app", "access"},
	{"tools", "metrics", "backup", "upkeep", "scenario"},
	{"task", "coding", "compute", "watch"},
	{"modules", "procedure", "security", "memory"},
	{"agent", "git", "python"},
	{"machine/logbook", "machine/display"},
	{"machine/handover", "machine/restore"},
	{"machine/changes"},
	{"machine/plan"},
	{"machine/twin"},
	{"machine/action"},
	{"machine/report", "machine/tune"},
	{"machine/measure"},
	{"machine/writer"},
	{"machine/device"},
	{"machine/envelope"},
	{"machine/limits", "machine/catalog", "machine/history", "machine/snapshot", "machine/driver"},
	{"machine/channel"},
	{"llm", "sandbox", "incident", "system", "manual", "webhook"},
	{"gate"},
	{"run"},
	{"store"},
	{"config", "block"},
	{"userfile"},
	{"fault"},
}

func layerOf(name string) (row int, top string) {
	for row, names := range layers {
		for _, top := range names {
			if name == top || strings.HasPrefix(name, top+"/") {
				return row, top
			}
		}
	}
	return -1, ""
}

// eachSource visits every file of the product: no test, and nothing that only tests use.
func eachSource(t *testing.T, visit func(pkg string, file *ast.File)) {
	root, visited := filepath.Join(testenv.Root(), "internal"), 0
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (strings.HasSuffix(entry.Name(), "test") || strings.HasPrefix(entry.Name(), "test")) {
			return fs.SkipDir
		}
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if pkg, _ := filepath.Rel(root, filepath.Dir(path)); err == nil {
			visit(filepath.ToSlash(pkg), file)
			visited++
		}
		return err
	})
	if err != nil || visited == 0 {
		t.Fatalf("read %d files: %v", visited, err)
	}
}

func TestImportsPointDown(t *testing.T) {
	eachSource(t, func(pkg string, file *ast.File) {
		row, top := layerOf(pkg)
		if row < 0 {
			t.Errorf("%s has no layer", pkg)
		}
		for _, spec := range file.Imports {
			path := strings.Trim(spec.Path.Value, `"`)
			other, ours := strings.CutPrefix(path, "tandem/internal/")
			otherRow, otherTop := layerOf(other)
			switch {
			case path == "os/exec" && top != "sandbox":
				t.Errorf("%s imports os/exec, which only sandbox may", pkg)
			case !ours || otherTop == top:
			case otherRow <= row:
				t.Errorf("%s imports %s, which is not below it", pkg, other)
			case top == "machine/driver" && other != "machine/channel" && other != "fault":
				t.Errorf("the driver %s imports %s", pkg, other)
			}
		}
	})
}

func TestOnlyTheWriterCallsADriversPut(t *testing.T) {
	var callers []string
	eachSource(t, func(pkg string, file *ast.File) {
		ast.Inspect(file, func(node ast.Node) bool {
			// A driver's Put is the only method of that name with three arguments.
			call, ok := node.(*ast.CallExpr)
			if ok && !strings.HasPrefix(pkg, "machine/driver/") && pkg != "machine/channel" {
				method, ok := call.Fun.(*ast.SelectorExpr)
				if ok && (method.Sel.Name == "Put" && len(call.Args) == 3 || method.Sel.Name == "Interrupt") {
					callers = append(callers, pkg+" "+method.Sel.Name)
				}
			}
			return true
		})
	})
	if want := []string{"machine/writer Interrupt", "machine/writer Put"}; !slices.Equal(callers, want) {
		t.Errorf("the writes outside the router are %v, not the writer's one put and one halt", callers)
	}
}
