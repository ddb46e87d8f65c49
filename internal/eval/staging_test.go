package eval

import (
	"testing"

	"tandem/internal/machine/driver/sim"
)

func TestTheBeamIsLostWhereATaskSaysSo(t *testing.T) {
	tasks, err := Choose([]string{"recover-beam", "recover-cavity", "diagnose-beam-loss"})
	if err != nil {
		t.Fatal(err)
	}
	for _, task := range tasks {
		for seed := range uint64(25) {
			var s sitting
			if err := s.prepare(t.Context(), task, seed, t.TempDir()); err != nil {
				t.Fatal(err)
			}
			if current := s.start[sim.BeamCurrent].Number; current != 0 {
				t.Errorf("with seed %d, %s begins with %g mA", seed, task.Name, current)
			}
		}
	}
}
