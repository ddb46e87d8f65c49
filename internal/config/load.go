package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"tandem/internal/fault"
	"tandem/internal/userfile"
)

// FileName is the file that makes a folder a workspace.
const FileName = "tandem.toml"

// Faults of this package.
var (
	NoWorkspace = fault.Define("config.no_workspace", fault.Invalid, "Try `tandem demo`, make a workspace with `tandem init`, or name one with --dir.")
	Bad         = fault.Define("config.invalid", fault.Invalid, "Correct tandem.toml. `tandem init` in an empty folder writes a commented one.")
)

// Find returns the workspace: dir if given, else TANDEM_DIR, else the nearest folder upward with a tandem.toml.
func Find(dir string) (string, error) {
	named := cmp.Or(dir, os.Getenv("TANDEM_DIR"))
	start, err := filepath.Abs(named)
	if err != nil {
		return "", err
	}
	for at := start; ; at = filepath.Dir(at) {
		if _, err := os.Stat(filepath.Join(at, FileName)); err == nil {
			return at, nil
		}
		if named != "" {
			return "", NoWorkspace.New("there is no %s in %s", FileName, start)
		}
		if at == filepath.Dir(at) {
			return "", NoWorkspace.New("there is no %s in %s or any folder above it", FileName, start)
		}
	}
}

// Load reads the config of the workspace at dir, with the environment's overrides.
func Load(dir string) (*Config, error) {
	text, err := userfile.Read(filepath.Join(dir, FileName), 1)
	if err != nil {
		return nil, err
	}
	c, err := Parse(text)
	if err != nil {
		return nil, err
	}
	c.Dir = dir
	c.Operator = cmp.Or(os.Getenv("TANDEM_OPERATOR"), c.Operator)
	c.Store.URL = cmp.Or(os.Getenv("TANDEM_STORE_URL"), c.Store.URL)
	return c, nil
}

// Parse reads and validates the text of a tandem.toml.
func Parse(text string) (*Config, error) {
	c := Default()
	err := toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(&c)
	if strict, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := strict.Errors[0].Position()
		return nil, Bad.New("%s line %d: %s", FileName, line, unknownKey(strict.Errors[0].Key()))
	}
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		if slip := userfile.Slip(text); slip != nil {
			return nil, Bad.New("%s %w", FileName, slip)
		}
		line, _ := syntax.Position()
		advice := ""
		if lines := strings.Split(text, "\n"); line >= 1 && line <= len(lines) && !strings.Contains(syntax.Error(), "already") && toml.Unmarshal([]byte(text), new(any)) != nil { // TOML itself is broken, and not a value's type
			advice = userfile.TOMLAdvice(lines[line-1])
		}
		return nil, Bad.New("%s line %d: %s%s", FileName, line, strings.TrimPrefix(syntax.Error(), "toml: "), advice)
	}
	if err == nil && text != strings.ToLower(text) {
		var plain any
		err = toml.Unmarshal([]byte(text), &plain)
		err = cmp.Or(err, givenTwice(plain, reflect.TypeFor[Config]()))
	}
	if err == nil {
		err = c.validate()
	}
	if err != nil {
		return nil, Bad.New("%s: %w", FileName, err)
	}
	return &c, nil
}

// Path resolves a path that the config gives relative to the workspace.
func (c *Config) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir, path)
}

// StateDir is where a workspace keeps its store and other state.
func StateDir(workspace string) string { return filepath.Join(workspace, ".tandem") }

// keysOf maps the keys of a table to their types.
func keysOf(table reflect.Type) map[string]reflect.Type {
	keys := map[string]reflect.Type{}
	if table.Kind() == reflect.Struct {
		for _, field := range reflect.VisibleFields(table) {
			if key := field.Tag.Get("toml"); key != "" && key != "-" {
				keys[key] = field.Type
			}
		}
	}
	return keys
}

// givenTwice finds a key that stands in two letter cases. The decoder takes both, and the later would win unseen.
func givenTwice(plain any, kind reflect.Type) error {
	table, _ := plain.(map[string]any)
	keys, seen := keysOf(kind), map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		lower := strings.ToLower(key)
		below := keys[lower]
		if kind.Kind() == reflect.Map { // its keys are the user's own names
			below = kind.Elem()
		} else if below == nil {
			continue
		} else if seen[lower] != "" {
			return fmt.Errorf("%q and %q are the same key; keep one", seen[lower], key)
		}
		seen[lower] = key
		if err := givenTwice(table[key], below); err != nil {
			return err
		}
	}
	return nil
}

// unknownKey names the first part of a dotted key that is not known, and what was probably meant.
func unknownKey(path []string) string {
	table := reflect.TypeFor[Config]()
	for i, part := range path {
		for table.Kind() == reflect.Slice || table.Kind() == reflect.Pointer {
			table = table.Elem()
		}
		if table.Kind() == reflect.Map {
			table = table.Elem()
			continue
		}
		keys := keysOf(table)
		if table = keys[strings.ToLower(part)]; table == nil {
			names := slices.Sorted(maps.Keys(keys))
			return fmt.Sprintf("unknown key %q%s", strings.Join(path[:i+1], "."),
				cmp.Or(misplaced(part), fault.DidYouMean(part, names), " (the keys here are "+strings.Join(names, ", ")+")"))
		}
	}
	return fmt.Sprintf("unknown key %q", strings.Join(path, "."))
}

// misplaced explains a top-level key that was written below a table's heading.
func misplaced(key string) string {
	if kind := keysOf(reflect.TypeFor[Config]())[key]; kind != nil && kind.Kind() == reflect.String {
		return " (it belongs at the top of the file, above every [table])"
	}
	return ""
}
