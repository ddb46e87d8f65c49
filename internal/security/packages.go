package security

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tandem/internal/config"
	"tandem/internal/python"
	"tandem/internal/python/env"
)

// longestLookUp bounds how long an install's approval waits for a service of advisories.
const longestLookUp = 30 * time.Second

// Packages finds the installed packages whose files have been altered.
func Packages(ctx context.Context, runner *python.Runner) []Finding {
	const check = "packages"
	managed, configured, err := runner.Altered(ctx)
	if err != nil {
		return []Finding{{Check: check, Verdict: Warn, Message: "the Python packages could not be verified: " + err.Error(), Fix: "Run `tandem env check`."}}
	}
	var found []Finding
	report := func(altered []env.Alteration, verdict, fix string) {
		files := map[string][]string{}
		for _, a := range altered {
			owner := cmp.Or(a.Package, "the environment")
			files[owner] = append(files[owner], a.File)
		}
		for _, owner := range slices.Sorted(maps.Keys(files)) {
			message := fmt.Sprintf("%s has been altered since it was installed: %s", owner, files[owner][0])
			if more := len(files[owner]) - 1; more > 0 {
				message += fmt.Sprintf(", and %d more", more)
			}
			found = append(found, Finding{Check: check, Verdict: verdict, Message: message, Fix: fix})
		}
	}
	report(managed, Fail, "Find out who changed it. `tandem env repair` builds the environment afresh from its lock.")
	// Administrators patch that Python on purpose, as when they add a certificate to its bundle.
	report(configured, Warn, "Find out who changed it, and reinstall it with that Python's own pip. Tandem never changes sandbox.python.")
	return orFine(check, "the Python packages' files match their hashes", found)
}

// Foresee looks up packages that are about to be installed. A workspace that installs from a folder
// of wheels sends their names nowhere, unless env.osv has been pointed at a service of its choice.
func Foresee(ctx context.Context, c *config.Config, versions map[string]string) ([]Vulnerability, error) {
	source := c.Env.OSV
	switch {
	case source == "":
		return nil, NoAdvisories.New("env.osv is empty")
	case c.Env.Wheels != "" && source == config.PublicOSV:
		return nil, NoAdvisories.New("with env.wheels, no name is sent to OSV's service")
	case isService(source):
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, longestLookUp)
		defer cancel()
	}
	return Scan(ctx, c, source, versions)
}

func isService(source string) bool {
	return strings.HasPrefix(source, "https://") || strings.HasPrefix(source, "http://")
}
