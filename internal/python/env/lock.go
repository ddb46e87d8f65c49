package env

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"deps.dev/util/semver"

	"tandem/internal/fault"
)

// LockFile is the workspace's list of packages, in the form of pip's requirements.
const LockFile = "packages.lock"

const wantedMark = "# wanted:"

// Faults of what names packages.
var (
	BadLock        = fault.Define("env.bad_lock", fault.Invalid, "Restore "+LockFile+" from version control, or delete it and use `tandem env add`.")
	BadRequirement = fault.Define("env.bad_requirement", fault.Invalid, "Name a package and perhaps its versions, such as numpy or 'scipy>=1.11'. URLs, paths and options are not taken.")
)

const (
	nameForm      = `[A-Za-z0-9](?:[A-Za-z0-9._-]{0,98}[A-Za-z0-9])?`
	versionForm   = `[0-9][A-Za-z0-9.*+!]{0,40}`
	specifierForm = `(?:[<>]=?|[=!~]=) *` + versionForm
)

var forms = sync.OnceValue(func() (f struct{ requirement, pin, hash, separators, archive *regexp.Regexp }) {
	f.requirement = regexp.MustCompile(`^(` + nameForm + `)(\[[A-Za-z0-9._, -]+\])? *(?:` + specifierForm + `(?: *, *` + specifierForm + `)*)?$`)
	f.pin, f.hash = regexp.MustCompile(`^(`+nameForm+`)==(`+versionForm+`)$`), regexp.MustCompile(`^--hash=sha256:[0-9a-f]{64}$`)
	f.separators, f.archive = regexp.MustCompile(`[-_.]+`), regexp.MustCompile(`(?i)\.(whl|zip|tar|t[gblx]z|gz|bz2|xz|zst|lz|lzma)$`)
	return f
})

// Normal spells a package's name as indexes compare it.
func Normal(name string) string {
	return forms().separators.ReplaceAllString(strings.ToLower(name), "-")
}

// NameOf returns the package that a requirement names. It refuses all that an installer could take for anything else.
func NameOf(requirement string) (string, error) {
	parts := forms().requirement.FindStringSubmatch(requirement)
	if parts == nil || forms().archive.MatchString(parts[1]) {
		return "", BadRequirement.New("%.100q is not a package's name", requirement)
	}
	return Normal(parts[1]), nil
}

// A Lock is what was asked for, and the exact files that give it.
type Lock struct {
	Wanted []string `json:"wanted"`
	Pins   []Pin    `json:"pins"`
}

// A Pin is one package at one version.
type Pin struct {
	Name    string   `json:"name"`
	Version string   `json:"version"`
	Hashes  []string `json:"hashes,omitempty"` // as options of pip's
}

func (p Pin) String() string { return p.Name + "==" + p.Version }

// Text is the lock as its file.
func (l Lock) Text() string {
	var text strings.Builder
	text.WriteString("# Written by `tandem env`. Keep it in version control.\n")
	for _, wanted := range l.Wanted {
		fmt.Fprintln(&text, wantedMark, wanted)
	}
	for _, pin := range l.Pins {
		fmt.Fprintln(&text, strings.Join(slices.Concat([]string{pin.String()}, pin.Hashes), " \\\n    "))
	}
	return text.String()
}

// ParseLock takes nothing but pins and their hashes, since an approval shows nothing else.
func ParseLock(text string) (l Lock, err error) {
	for i, line := range strings.Split(text, "\n") {
		if wanted, is := strings.CutPrefix(strings.TrimSpace(line), wantedMark); is {
			l.Wanted = append(l.Wanted, strings.TrimSpace(wanted))
			if _, err := NameOf(strings.TrimSpace(wanted)); err != nil {
				return Lock{}, BadLock.New("%s line %d: %s", LockFile, i+1, err)
			}
		}
		line, _, _ = strings.Cut(line, "#")
		for word := range strings.FieldsSeq(line) {
			switch pin := forms().pin.FindStringSubmatch(word); {
			case pin != nil:
				l.Pins = append(l.Pins, Pin{Name: Normal(pin[1]), Version: pin[2]})
			case forms().hash.MatchString(word) && len(l.Pins) > 0:
				last := &l.Pins[len(l.Pins)-1]
				last.Hashes = append(last.Hashes, word)
			case word != `\`:
				return Lock{}, BadLock.New("%s line %d: %.60q is neither NAME==VERSION nor its hash", LockFile, i+1, word)
			}
		}
	}
	for _, pin := range l.Pins {
		if len(pin.Hashes) == 0 {
			return Lock{}, BadLock.New("%s: %s has no hash", LockFile, pin)
		}
	}
	return l, nil
}

// ForImport is the package that usually provides a module.
func ForImport(module string) string {
	if known, is := map[string]string{"sklearn": "scikit-learn", "skimage": "scikit-image", "yaml": "pyyaml", "PIL": "pillow", "cv2": "opencv-python-headless",
		"bs4": "beautifulsoup4", "dateutil": "python-dateutil", "mpl_toolkits": "matplotlib", "pylab": "matplotlib", "at": "accelerator-toolbox",
		"pywt": "pywavelets", "attr": "attrs", "docx": "python-docx"}[module]; is {
		return known
	}
	return Normal(module)
}

// Meets reports whether some packages, by their versions, meet a requirement. It does not look at its extras.
func Meets(versions map[string]string, requirement string) bool {
	name, err := NameOf(requirement)
	version, installed := versions[name]
	if at := strings.IndexAny(requirement, "<>=!~"); err == nil && installed && at >= 0 {
		constraint, err := semver.PyPI.ParseConstraint(requirement[at:])
		return err == nil && constraint.Match(version)
	}
	return installed
}
