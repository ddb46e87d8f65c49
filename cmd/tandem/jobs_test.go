//go:build unix

package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"image/png"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tandem/internal/compute/cj"
	"tandem/internal/compute/xtb"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/testenv"
)

const (
	waterXYZ    = "3\nwater\nO 0 0 0.1173\nH 0 0.7572 -0.4692\nH 0 -0.7572 -0.4692\n"
	flatWater   = "3\n\nH -0.9 0.05 0\nO 0 -0.05 0\nH 0.9 0.05 0\n"
	sulfaneXYZ  = "3\nsulfane\nS 0 0 0.1030\nH 0 0.9616 -0.8239\nH 0 -0.9616 -0.8239\n"
	hydroxylXYZ = "2\n\nO 0 0 0\nH 0 0 0.9697\n"
	waterEnergy = -5.07037076
)

func chemistry() string {
	return fmt.Sprintf("[sandbox]\npython = %q\n[jobs]\n", filepath.Join(testenv.Root(), ".tools/venv/bin/python"))
}

func xtbFirstOnPath(program string) string {
	return "PATH=" + filepath.Dir(program) + ":" + os.Getenv("PATH")
}

// chemist is a workspace with the real programs. settings go on from its [jobs] table.
func chemist(t *testing.T, settings string) *workspace {
	t.Parallel()
	return newWorkspace(t, map[string]string{"tandem.toml": chemistry() + settings, "water.xyz": waterXYZ}, xtbFirstOnPath(testenv.Program(t, "xtb")))
}

// stuckXTB is a PATH on which xtb never ends, so that a test can act while a job is certainly running.
func stuckXTB(t *testing.T) string {
	program := filepath.Join(testenv.WriteFiles(t, t.TempDir(), map[string]string{"bin/xtb": "#!/bin/sh\nexec sleep 600\n"}), "bin/xtb")
	if err := os.Chmod(program, 0o755); err != nil {
		t.Fatal(err)
	}
	return xtbFirstOnPath(program)
}

func (w *workspace) xtb(status int, xyz string, flags ...string) run.Run {
	w.t.Helper()
	return decode[run.Run](w.t, w.pipe(xyz, append([]string{"--json", "jobs", "run", "xtb", "-"}, flags...)...).exits(status))
}

func scalarIs(t *testing.T, r run.Run, name string, want, within float64) {
	t.Helper()
	if got, given := r.Scalars[name].(float64); !given || math.Abs(got-want) > within {
		t.Errorf("%s: %s is %v, not %v", r.Summary, name, r.Scalars[name], want)
	}
}

type cubeByASE struct {
	Formula string
	Norm    float64
	Centre  [3]float64
}

func readCube(t *testing.T, text string) cubeByASE {
	t.Helper()
	reader := exec.Command(filepath.Join(testenv.Root(), ".tools/venv/bin/python"), "testdata/read_cube.py", "/dev/stdin")
	reader.Stdin, reader.Stderr = strings.NewReader(text), os.Stderr
	out, err := reader.Output()
	if err != nil {
		t.Fatal(err)
	}
	cube := decode[cubeByASE](t, string(out))
	if math.Abs(cube.Norm-1) > 0.005 {
		t.Errorf("the square of an orbital of %s integrates to %v", cube.Formula, cube.Norm)
	}
	return cube
}

func (m *team) job(kind string, payload map[string]any) string {
	body, _ := json.Marshal(map[string]any{"kind": kind, "payload": payload})
	return decode[run.Run](m.t, m.call(202, "POST", "/api/v1/jobs", string(body))).ID
}

func (m *team) artifact(id, name string) string {
	return m.call(200, "GET", "/api/v1/runs/"+id+"/artifacts/"+name, "")
}

// startChemist starts a worker with the real xtb. On PostgreSQL it shares nothing with the server but the store.
func (m *team) startChemist() {
	host := m.with(xtbFirstOnPath(testenv.Program(m.t, "xtb")))
	for _, variable := range m.env {
		if address, found := strings.CutPrefix(variable, "TANDEM_STORE_URL="); found && store.IsPostgres(address) {
			host.dir = testenv.WriteFiles(m.t, m.t.TempDir(), map[string]string{"tandem.toml": m.read("tandem.toml")})
		}
	}
	host.start("worker", "--workers", "2")
}

func TestEachKindOfJobIsSubmittedPolledAndCollectedOverHTTP(t *testing.T) {
	eachTeam(t, chemistry()+"[server]\nworkers = 0\n", func(t *testing.T, m *team) {
		orbitals := m.job("xtb", map[string]any{"xyz": sulfaneXYZ, "cubes": true})
		optimum := m.job("xtb", map[string]any{"xyz": flatWater, "opt": true})
		sweep := m.job("cj", map[string]any{"fuel": "H2", "oxidizer": "air", "phi": "0.5:1.5:3"})
		equal(t, "the state with no worker", decode[run.Run](t, m.call(200, "GET", "/api/v1/jobs/"+orbitals, "")).State, run.Queued)
		contains(t, m.call(422, "POST", "/api/v1/jobs", `{"kind": "xtb", "payload": {"xyz": "2\n\nH 0 0 0"}}`), "line 1: the count of atoms is 2")
		m.call(404, "GET", "/api/v1/jobs/"+m.submit("p", "a task", ""), "")
		m.startChemist()

		r := m.ends(orbitals, run.Done)
		scalarIs(t, r, "energy_hartree", -4.25621771, 1e-6)
		scalarIs(t, r, "gap_ev", 5.15395, 1e-3)
		scalarIs(t, r, "dipole_debye", 1.948, 1e-3)
		// The HOMO is sulfur's lone pair, and the LUMO needs its d functions.
		if homo := readCube(t, m.artifact(orbitals, "homo.cube")); homo.Formula != "H2S" || math.Hypot(homo.Centre[0], homo.Centre[1]) > 0.01 || math.Abs(homo.Centre[2]-0.1) > 0.1 {
			t.Errorf("the HOMO is %+v", homo)
		}
		readCube(t, m.artifact(orbitals, "lumo.cube"))

		scalarIs(t, m.ends(optimum, run.Done), "dipole_debye", 2.218, 0.005)
		client := newWorkspace(t, map[string]string{"best.xyz": m.artifact(optimum, "optimised.xyz")}, "TANDEM_SERVER="+m.url, "TANDEM_TOKEN="+m.token)
		scalarIs(t, ask[run.Run](client, 0, "jobs", "run", "xtb", "best.xyz"), "energy_hartree", -5.070544, 1e-5)

		states := decode[cj.Result](t, string(m.ends(sweep, run.Done).Result)).States
		if len(states) != 3 || math.Abs(states[1].Speed/1968.7-1) > 0.003 || states[0].Speed >= states[1].Speed || states[1].Speed >= states[2].Speed {
			t.Fatalf("the sweep is %+v", states)
		}
		contains(t, m.artifact(sweep, "cj.csv"), "phi,pcj_bar,tcj_k,dcj_m_s,density_ratio,x_N2,x_H2O", fmt.Sprintf("\n1,%v,%v,%v,", states[1].Pressure, states[1].Temperature, states[1].Speed))
		if _, err := png.Decode(strings.NewReader(m.artifact(sweep, "cj.png"))); err != nil {
			t.Error(err)
		}

		client.write("two.xyz", waterXYZ+sulfaneXYZ)
		contains(t, client.run(0, "jobs", "submit", "xtb", "two.xyz"), "2 queued")
		contains(t, client.run(0, "jobs", "run", "xtb", "two.xyz"), "2 done")
		equal(t, "the jobs", len(ask[[]run.Run](client, 0, "jobs", "list")), 6)
	})
}

// calculating waits until a job has passed the gate.
func (w *workspace) calculating() (r run.Run) {
	until(w.t, "a job begins", func() bool {
		open := ask[[]run.Run](w, 0, "jobs", "list", "--state", "running")
		if len(open) > 0 {
			r = ask[run.Run](w, 0, "jobs", "show", open[0].ID)
		}
		return len(r.Artifacts) > 0
	})
	return r
}

func TestAKilledWorkersJobIsFinishedByAnother(t *testing.T) {
	eachTeam(t, "[server]\nworkers = 0\n", func(t *testing.T, m *team) {
		worker := m.with(stuckXTB(t)).start("worker", "--workers", "1")
		id := m.job("xtb", map[string]any{"xyz": waterXYZ})
		m.calculating()
		_ = worker.cmd.Process.Kill()
		m.startChemist()
		scalarIs(t, m.ends(id, run.Done), "energy_hartree", waterEnergy, 1e-6)
		contains(t, m.artifact(id, "xtb.log"), "TOTAL ENERGY")
	})
}

func TestAJobIsCancelledStoppedOrTimedOutWhileItRuns(t *testing.T) {
	w := chemist(t, "").with(stuckXTB(t))
	waiting := w.start("jobs", "run", "xtb", "water.xyz")
	w.run(0, "jobs", "cancel", w.calculating().ID)
	waiting.exits(4)

	waiting = w.start("jobs", "run", "xtb", "water.xyz")
	w.calculating()
	w.run(0, "stop")
	<-waiting.done
	equal(t, "the state after a stop", w.latest().State, run.Stopped)
	w.run(3, "jobs", "run", "xtb", "water.xyz")
	w.run(0, "release")

	w.write("tandem.toml", "[jobs]\ntimeout = \"100ms\"\n")
	contains(t, w.xtb(1, waterXYZ).Error.Message, "jobs.timeout")
}

func TestAJobKeepsToItsPolicyAndItsMemoryAndNamesAMissingProgram(t *testing.T) {
	w := chemist(t, "[policy]\njob = \"ask\"\n")
	waiting := w.start("jobs", "run", "xtb", "water.xyz")
	ap := w.pending()
	contains(t, w.run(0, "approvals", "show", ap.ID), "0.7572")
	w.run(0, "approvals", "approve", ap.ID)
	contains(t, waiting.exits(0), "-5.070370")
	w.write("tandem.toml", "[policy]\njob = \"deny\"\n")
	equal(t, "the state", w.xtb(3, waterXYZ).State, run.Refused)
	w.write("tandem.toml", "[jobs]\nmemory_mb = 20\n")
	contains(t, w.xtb(1, waterXYZ).Error.Message, "jobs.memory_mb")
	w.write("tandem.toml", "[jobs]\nxtb = \"no-such-xtb\"\n")
	contains(t, w.xtb(1, waterXYZ).Error.Hint, "conda install -c conda-forge xtb")
}

func TestXTBsQuietlyWrongAnswersAreCaught(t *testing.T) {
	w := chemist(t, "")
	unfinished := w.xtb(1, flatWater, "--opt", "--cycles", "2")
	equal(t, "an unfinished optimisation", fmt.Sprint(unfinished.Error.Code, len(unfinished.Scalars)), "job.not_converged0")
	contains(t, w.read("runs/"+unfinished.ID+"/last.xyz"), "H2O")

	scalarIs(t, w.xtb(0, "O 0 0 0\nH 0 0 0.94\nH 0 0 -0.94", "--opt"), "dipole_debye", 2.218, 0.01)
	scalarIs(t, w.xtb(0, "C 0 0 0\nO 0 0 1.2\nO 0 0 -1.2", "--opt"), "dipole_debye", 0, 0.02)
	ammonia := w.xtb(0, "N 0 0 0\nH 1 0 0\nH -0.5 0.8660254 0\nH -0.5 -0.8660254 0", "--opt")
	scalarIs(t, ammonia, "dipole_debye", 1.8, 0.2)
	contains(t, string(ammonia.Result), "was a saddle point")

	fluoride := w.xtb(0, "F 0 0 0", "--charge", "-1", "--cubes")
	equal(t, "fluoride's gap", fluoride.Scalars["gap_ev"], nil)
	equal(t, "fluoride's cubes", len(decode[xtb.Result](t, string(fluoride.Result)).Cubes), 1)
	contains(t, string(w.xtb(0, "O 0 0 0\nO 0 0 1.2").Result), "not a closed shell")
	contains(t, string(w.xtb(0, "O 0 0 0.22\nH 0 1.43 -0.89\nH 0 -1.43 -0.89").Result), "not in bohr")
	w.pipe(hydroxylXYZ, "jobs", "run", "xtb", "-").expect("cannot have 0 unpaired").exits(2)
}

func TestChargeSpinMethodAndSolventReachXTB(t *testing.T) {
	w := chemist(t, "")
	radical := w.xtb(0, hydroxylXYZ, "--uhf", "1", "--cubes")
	scalarIs(t, radical, "energy_hartree", -4.42834224, 1e-6)
	scalarIs(t, radical, "gap_ev", 16.56299, 1e-3)
	contains(t, string(radical.Result), "The HOMO is degenerate")
	older := w.xtb(0, waterXYZ, "--method", "gfn1", "--cubes")
	equal(t, "the method", decode[xtb.Result](t, string(older.Result)).Method, "GFN1-xTB")
	readCube(t, w.read("runs/"+older.ID+"/lumo.cube"))
	scalarIs(t, w.xtb(0, waterXYZ, "--solvent", "water"), "energy_hartree", waterEnergy-0.015, 0.007)
	// One of each kind of core: a job fails unless xtb counts the electrons as Tandem does, and each cube integrates to 1.
	w.write("hydrides.xyz", "2\n\nNa 0 0 0\nH 0 0 1.9\n2\n\nCu 0 0 0\nH 0 0 1.5\n2\ncharge=1\nZn 0 0 0\nH 0 0 1.5\n2\n\nI 0 0 0\nH 0 0 1.6\n2\n\nGd 0 0 0\nH 0 0 2\n2\n\nAu 0 0 0\nH 0 0 1.5\n2\n\nTl 0 0 0\nH 0 0 1.9\n")
	contains(t, w.run(0, "jobs", "run", "xtb", "hydrides.xyz", "--cubes"), "7 done")
}

func (w *workspace) summary() [][]string {
	rows, err := csv.NewReader(strings.NewReader(w.read("summary.csv"))).ReadAll()
	if err != nil {
		w.t.Fatal(err)
	}
	return rows[1:]
}

func TestABatchGivesARowForEachFailureAndSkipsWhatIsDone(t *testing.T) {
	w := chemist(t, "")
	w.write("set/oh.xyz", hydroxylXYZ)
	w.write("set/frames.xyz", sulfaneXYZ+"2\n=1+1\nH 0 0 0\n")
	w.write("set/list.csv", "My molecules\n\nFile;Name;Charge;Multiplicity\noh.xyz;=radical;0;2\noh.xyz;anion;-1;\nframes.xyz;;;\nlater.xyz;;;\n")
	command := []string{"jobs", "run", "xtb", "set/list.csv", "water.xyz", "--jobs", "2"}
	w.terminal(command...).expect("6").expect("4 done, 2 failed").exits(1)
	first := w.summary()
	var got []string
	for _, row := range first {
		got = append(got, fmt.Sprintf("%s %s %.6s", row[0], row[2], row[3]))
	}
	equal(t, "the rows", strings.Join(got, "|"), "'=radical done -4.428|anion done -4.681|sulfane done -4.256|frames#2 failed |later failed |water done -5.070")
	contains(t, first[3][10], "frames.xyz line 6: the count of atoms is 2, but 1 follow")

	w.write("set/later.xyz", flatWater)
	contains(t, w.run(1, command...), "5 done, 1 failed", "Skipped 4")
	equal(t, "a skipped row", fmt.Sprint(w.summary()[0]), fmt.Sprint(first[0]))
	equal(t, "the jobs", len(ask[[]run.Run](w, 0, "jobs", "list")), 5)
	w.run(1, append(command, "--again")...)
	equal(t, "the jobs after --again", len(ask[[]run.Run](w, 0, "jobs", "list")), 10)
	w.start(append(command, "--summary", "set/list.csv")...).expect("left alone").exits(2)
}

func TestABatchThatWasInterruptedOrKilledIsTakenUpAgain(t *testing.T) {
	w := chemist(t, "")
	w.write("two.xyz", waterXYZ+sulfaneXYZ)
	command := []string{"jobs", "run", "xtb", "two.xyz", "--jobs", "1"}
	batch := w.with(stuckXTB(t)).start(command...)
	w.calculating()
	_ = batch.cmd.Process.Signal(os.Interrupt)
	contains(t, batch.exits(4), "2 cancelled")
	equal(t, "the rows", len(w.summary()), 2)

	batch = w.with(stuckXTB(t)).start(command...)
	w.calculating()
	_ = batch.cmd.Process.Kill()
	<-batch.done
	contains(t, w.run(0, command...), "2 done")
}

func TestChapmanJouguetStatesAgreeWithNASACEA(t *testing.T) {
	w := chemist(t, "")
	for flags, want := range map[string][3]float64{
		"--mixture H2:2,O2:1":            {2836.2, 19.026, 3676.8},
		"--fuel hydrogen --oxidizer Air": {1968.7, 15.780, 2942.2},
		"--fuel ch4 --oxidiser O2":       {2390.2, 29.711, 3721.9},
		// Methane in air, with its nitrogen as the diluent.
		"--fuel CH4 --oxidizer O2 --diluent N2 --dilution 0.714829": {1802.9, 17.399, 2777.2},
	} {
		r := ask[run.Run](w, 0, strings.Fields("jobs run cj "+flags)...)
		for i, name := range []string{"dcj_m_s", "pcj_bar", "tcj_k"} {
			scalarIs(t, r, name, want[i], 0.003*want[i])
		}
	}
}

func TestASweepKeepsItsOtherPointsWhenOneHasNoState(t *testing.T) {
	w := chemist(t, "")
	r := ask[run.Run](w, 0, "jobs", "run", "cj", "--fuel", "H2", "--oxidizer", "air", "--phi", "0.0001,1.0")
	result := decode[cj.Result](t, string(r.Result))
	if len(result.States) != 1 || math.Abs(result.States[0].Speed/1968.7-1) > 0.003 || len(result.Unsolved) != 1 || len(r.Scalars) > 0 {
		t.Fatalf("the sweep is %+v, with %v", result, r.Scalars)
	}
	contains(t, result.Warnings[0], "At phi 0.0001, the mixture is inert")
	contains(t, w.read("runs/"+r.ID+"/cj.csv"), "\n0.0001,,,,", "\n1,15.")
}

func TestAGeometryThatIsUnlikeItsElementsIsRefusedOrWarnedOf(t *testing.T) {
	w := chemist(t, "")
	w.write("types.xyz", "3\n\nO 0 0 0.1173\nho 0 0.7572 -0.4692\nho 0 -0.7572 -0.4692\n")
	contains(t, w.run(2, "--json", "jobs", "run", "xtb", "types.xyz"), "O and Ho are 0.96 Å apart")
	w.write("pressed.xyz", "2\n\nN 0 0 0\nN 0 0 0.8\n")
	contains(t, w.run(0, "jobs", "run", "xtb", "pressed.xyz"), "N and N are 0.80 Å apart")
}

func TestAMixtureWithNoStateGetsItsCause(t *testing.T) {
	w := chemist(t, "")
	for flags, want := range map[string]string{
		"--mixture air:1,Ar:1":                       "the mixture is inert",
		"--fuel H2 --oxidizer air --phi 1e-5:1e-4:2": "no point of the sweep has a state",
		"--fuel N2 --oxidizer air":                   "nothing to burn",
		"--fuel H2 --oxidizer 02":                    `did you mean "O2"`,
		"--fuel C4H10 --oxidizer air":                "C4H10,isobutane; C4H10,n-butane",
		"--mixture C2N2:1,O2:1 --pressure 10":        "above 6000 K",
		"--mixture Jet-A(g):1 --temperature 210":     "outside the data's range for Jet-A(g)",
	} {
		contains(t, ask[run.Run](w, 2, strings.Fields("jobs run cj "+flags)...).Error.Message, want)
	}
}

func TestTheAgentRunsJobsAndReadsOnlyMolecules(t *testing.T) {
	w := chemist(t, "")
	contains(t, w.run(0, "ask", "run xtb on water.xyz with cubes"), "energy_hartree is -5.070370", "homo.cube")
	contains(t, w.run(0, "ask", "cj H2 in O2"), "dcj_m_s is 283")
	refused := w.start("ask", "xtb tandem.toml")
	<-refused.done
	contains(t, refused.out.String()+refused.log.String(), "does not end in one of .xyz")

	w.write("work/left/keep", "")
	if err := os.Symlink("../../water.xyz", filepath.Join(w.dir, "work/left/link.xyz")); err != nil {
		t.Fatal(err)
	}
	refused = w.start("ask", "xtb work/left/link.xyz")
	<-refused.done
	contains(t, refused.out.String()+refused.log.String(), "is in a work folder")
}
