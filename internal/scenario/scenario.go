// Package scenario makes simulated rings with two days of history and a fault to be reasoned out.
//
// A name and a seed decide everything but the noise. The workspace's files are the same for every
// scenario and seed, and no channel or log entry states the fault: it shows only in the physics.
package scenario

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/machine/limits"
)

// Faults of this package.
var (
	Unknown   = fault.Define("scenario.unknown", fault.Invalid, "`tandem demo --help` lists the scenarios.")
	NotStaged = fault.Define("scenario.not_staged", fault.Invalid, "Choose an empty folder that you may write.")
)

// CatalogFile is the list of channels in a scenario's workspace.
const CatalogFile = "channels.csv"

// markFile, in the state folder, holds the ID of the scenario that was staged there.
const markFile = "scenario"

// A Scenario is a ring's past, and the truth about it.
type Scenario struct {
	Name      string
	Seed      uint64
	Complaint string // what an operator has noticed

	Device string    // the channel of the device at fault, if there is one
	Onset  time.Time // when the fault began; zero if it has always been there

	// Script may be added to before Stage, as Set does.
	Script sim.Script
	// Rand makes the seed's choices.
	Rand *rand.Rand

	now time.Time
}

// Names lists the scenarios.
func Names() (names []string) {
	for _, k := range kinds {
		names = append(names, k.name)
	}
	return names
}

// New makes a scenario whose past ends at now. Its name takes any letter case, and _ or a space for -.
func New(name string, seed uint64, now time.Time) (*Scenario, error) {
	plain := strings.NewReplacer("_", "-", " ", "-").Replace(strings.ToLower(strings.TrimSpace(name)))
	at := slices.Index(Names(), plain)
	if at < 0 {
		return nil, Unknown.New("there is no scenario %.60q%s", name, fault.DidYouMean(plain, Names())).
			WithHint("The scenarios are %s.", strings.Join(Names(), ", "))
	}
	s := &Scenario{Name: plain, Seed: seed, Complaint: kinds[at].complaint, now: now.Truncate(time.Second)}
	s.Rand = rand.New(rand.NewChaCha8(s.digest()))
	s.addRoutine()
	kinds[at].addFault(s)
	return s, nil
}

func (s *Scenario) digest() [32]byte { return sha256.Sum256(fmt.Appendf(nil, "%s %d", s.Name, s.Seed)) }

// ID stands for the name and the seed, and shows neither.
func (s *Scenario) ID() string {
	digest := s.digest()
	return hex.EncodeToString(digest[:4])
}

// Stage puts the ring into dir, with its limits, its catalog and its notes, but no tandem.toml.
// It refuses a folder that has any of these.
func (s *Scenario) Stage(ctx context.Context, dir string) error {
	state := config.StateDir(dir)
	files := map[string]string{
		filepath.Join(dir, limits.FileName): sim.StagedLimits(),
		filepath.Join(dir, CatalogFile):     sim.StagedCatalog(),
		filepath.Join(dir, "AGENT.md"):      notes(),
		filepath.Join(state, markFile):      s.ID(),
	}
	for path := range files {
		if _, err := os.Lstat(path); err == nil {
			return NotStaged.New("a scenario would overwrite %s", path)
		}
	}
	if err := os.MkdirAll(dir, 0o775); err != nil {
		return NotStaged.New("%w", err)
	}
	if err := sim.Stage(ctx, state, s.Script); err != nil {
		return err
	}
	for path, text := range files {
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			return NotStaged.New("%w", err)
		}
	}
	return nil
}

// IsIn reports whether dir holds this scenario, with this seed.
func (s *Scenario) IsIn(dir string) bool {
	mark, err := os.ReadFile(filepath.Join(config.StateDir(dir), markFile))
	return err == nil && string(mark) == s.ID() && sim.IsStaged(config.StateDir(dir))
}

// notes is what an operator of the ring takes for granted.
func notes() string {
	response := func(family, axis string) string {
		var values []string
		for cell := 1; cell <= Cells; cell++ {
			values = append(values, fmt.Sprintf("%.2f", sim.Response(Magnet(family, 1), BPM(axis, cell))))
		}
		return strings.Join(values, " ")
	}
	return sim.Notes() + `- The ring has 24 equal cells. Q1D and Q2D are the defocusing and focusing quadrupoles, each trimmed to its own current. SQUAD is a skew quadrupole.
- The gauge in cell 12 has always read three times the others.
- A tripped cavity reads 0 MV whatever its setpoint, so reset it before you change its voltage.
- The archive holds every channel for the last two days.
- By design, 1 A in a corrector moves the BPM that is 0, 1, ... 23 cells after it (round the ring) by so many mm, to within about 0.05:
  - horizontal: ` + response("HSTR", "X") + `
  - vertical: ` + response("VSTR", "Y") + "\n"
}
