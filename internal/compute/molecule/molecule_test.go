package molecule

import (
	"flag"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tandem/internal/testenv"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "7") // the command line overrides it
	m.Run()
}

const (
	atoms = "O 0 0 0.1173\nH 0 0.7572 -0.4692\nH 0 -0.7572 -0.4692\n"
	water = "3\nwater\n" + atoms
	v2000 = `water
  Sketcher          3D

  3  2  0  0  0  0  0  0  0  0999 V2000
    0.0000    0.0000    0.1173 O   0  0
    0.0000    0.7572   -0.4692 H   0  0
    0.0000   -0.7572   -0.4692 H   0  0
  1  2  1  0
  1  3  1  0
M  END
`
	flatMethane = `methane


  5  4
    0.0000    0.0000    0.0000 C
    1.0000    0.0000    0.0000 H
   -1.0000    0.0000    0.0000 H
    0.0000    1.0000    0.0000 H
    0.0000   -1.0000    0.0000 H
  1  2  1
  1  3  1
  1  4  1
  1  5  1
`
	v3000 = `water


  0  0  0     0  0            999 V3000
M  V30 BEGIN CTAB
M  V30 COUNTS 3 2 0 0 0
M  V30 BEGIN ATOM
M  V30 1 O 0 0 0.1173 0
M  V30 5 H 0 0.7572 -
M  V30 -0.4692 0
M  V30 6 H 0 -0.7572 -0.4692 0
M  V30 END ATOM
M  V30 BEGIN BOND
M  V30 1 1 1 5
M  V30 2 1 1 6
M  V30 END BOND
M  V30 END CTAB
M  END
`
)

var (
	qm9       = "3\ngdb 3\t799.5\t437.9\n" + swap(atoms, "O 0 ", "O 0. ", "\n", "\t1.5*^-6\n") + "1600.1\t3800.2\t3900.\nO\tO\t\nInChI=1S/H2O/h1H2\tInChI=1S/H2O/h1H2\n"
	noVersion = swap(v2000, "999 V2000", "  0", "M  END\n", "")
)

func swap(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

func TestAnUntidyFileGivesTheSameMolecule(t *testing.T) {
	want := Molecule{Atoms: []Atom{{Number: 8, At: [3]float64{0, 0, 0.1173}}, {Number: 1, At: [3]float64{0, 0.7572, -0.4692}}, {Number: 1, At: [3]float64{0, -0.7572, -0.4692}}}}.XYZ()
	for _, text := range []string{water, "\ufeff" + water, swap(water, "\n", "\r\n"), swap(water, "\n", "\r"), strings.TrimSpace(water), strings.ToLower(water),
		swap(water, "O ", "O1 ", "H ", "H_2 "), swap(water, "O ", "8 "), swap(water, "H ", "D "), swap(water, " ", "\t"), swap(water, " ", ","), swap(water, " ", ", "),
		swap(water, " ", ";", ".", ","), swap(water, ".", ","), swap(water, " ", "\u00a0", "-", "−"), swap(water, "0.1173", "1.173D-01"), swap(water, "2\n", "2 0.1 0.2 0.3\n\n"),
		"\n\n" + water + "\n\n", atoms, "3\n" + atoms, "3\n\n" + atoms, "3\n42\n" + atoms, "3 atoms\n# a note\n" + atoms,
		swap(atoms, " 0 0 ", " 0.0 0 ", "\n", " 0.4\n"),
		swap(water, "0.1173", "1.173*^-1"), qm9, swap(qm9, "\n", "\r\n") + "\n", noVersion, noVersion + "> <id>\n7\n\n$$$$\n", noVersion + "M  END\n",
		swap(noVersion, "\n", "\r\n"), noVersion[strings.Index(noVersion, "  3  2"):], swap(v2000, "V2000", "v2000"),
		v2000, v2000 + "> <id>\n7\n\n$$$$\n\n", swap(v2000, "\n", "\r\n"), v2000[strings.Index(v2000, "  3  2"):], v3000} {
		if m, err := ParseOne(text, "w"); err != nil || m.XYZ() != want {
			t.Errorf("%q gave %v\n%s", text, err, m.XYZ())
		}
	}
}

func TestAWrongFileGetsItsLineOrItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "w is empty",
		"4\n\n" + atoms:                     "line 1: the count of atoms is 4, but 3 follow",
		"2\n\n" + atoms:                     "line 1: the count of atoms is 2, but 3 follow",
		"2\n" + atoms:                       "line 1: the count of atoms is 2, but 3 follow",
		"0\n\n":                             "it has no atoms",
		swap(water, "0.1173", "NaN"):        `line 3: the coordinate "NaN"`,
		swap(water, "0.1173", "0x1p-3"):     `line 3: the coordinate "0x1p-3"`,
		swap(water, "0.1173", "1e30"):       "beyond",
		swap(water, " 0.1173", ""):          "line 3: \"O 0 0\" is not an element and three coordinates",
		swap(water, "-0.7572", "0.7472"):    "lines 4 and 5: H and H overlap, being 0.01 Å apart",
		swap(water, "O ", "Xx "):            `line 3: "Xx" is not an element`,
		swap(water, "O ", "CA "):            `line 3: "CA" could be Ca or a name for an atom of C`,
		swap(water, "O ", "HG12 "):          "could be Hg",
		swap(water, "O ", "1 8 "):           "the element's column is not known",
		swap(water, "water", `pbc="T T T"`): "periodic",
		swap(water, "water", "charge=0.5"):  "line 2: charge is",
		swap(water, "water", `Lattice="9 0 0 0 9 0 0 0 9"`):                "periodic",
		swap(water, "water", `pbc=[F, F, T]`):                              "periodic",
		swap(water, "water", "Properties=species:S:1:forces:R:3:pos:R:3"):  "where the positions must be",
		swap(water, "water", "uhf=0 mult=3"):                               "line 2: mult 3 contradicts",
		swap(water, "water", "charge=0 spin=3"):                            "line 2: spin 3 could be S, 2S or 2S+1",
		swap(water, "O ", "O 8.0 ", "H ", "H 1.0 "):                        "line 3: every atom has four numbers",
		swap(water, "O ", "O -1 ", "H ", "H 0 "):                           "line 3: every atom has four numbers",
		swap(qm9, "3\ngdb", "2\ngdb"):                                      "line 6",
		water + "9.0 0.0 0.0\n0.0 9.0 0.0\n0.0 0.0 9.0\n":                  "line 6",
		water + "$chrg -1\n":                                               "line 6",
		swap(water, "O ", "1 ", "H ", "2 "):                                "line 3: the first column seems to number the types of atom",
		swap(water, "water", "Atoms. Timestep: 0", "O ", "3 ", "H ", "1 "): "types of atom",
		swap(water, "H ", "ho "):                                           "lines 3 and 4: O and Ho are 0.96 Å apart, and a bond between those elements has about 2.3 Å",
		swap(v2000, " O ", " Os"):                                          "Os and H are 0.96 Å apart",
		swap(noVersion, "  1  3  1  0\n", ""):                              "it is not a bond",
		flatMethane:                                                        "2D drawing",
		water + water:                                                      "holds 2 molecules",
		strings.Repeat("H 0 0 0\n", MostAtoms+1):                           "at most 2000 atoms",
		swap(v2000, "3D", "2D"):                                            "line 2: it is a 2D drawing",
		swap(v2000, " O ", " C "):                                          "line 5: this C has too few bonds",
		swap(v2000, "  3  2", "  2  2"):                                    "line 7: it is not a bond",
		swap(v2000, "  3  2", "  3  1"):                                    "line 9: there are more atoms or bonds",
		swap(v2000, "M  END", ""):                                          "M  END",
		swap(v3000, "COUNTS 3", "COUNTS 4"):                                "the count of atoms",
	} {
		if _, err := ParseOne(text, "w"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200q gave %v, not %q", text, err, want)
		}
	}
}

func state(m Molecule) string { return strings.Split(m.XYZ(), "\n")[1] }

func TestAFileStatesItsChargeAndSpin(t *testing.T) {
	for text, want := range map[string]string{
		swap(water, "water", "Charge = +1, mult=2"):                                                           "H2O charge=1 multiplicity=2",
		swap(water, "water", "charge=-1="):                                                                    "H2O charge=-1",
		swap(water, "water", "partial_charge=3 uhf=2"):                                                        "H2O multiplicity=3",
		swap(water, "water", "charge -2, spin multiplicity 3"):                                                "H2O charge=-2 multiplicity=3",
		swap(water, "water", "total_charge=2 spin=1 uhf=2"):                                                   "H2O charge=2 multiplicity=3",
		swap(water, "water", "charge transfer, charge 0.3, spin=0"):                                           "H2O",
		swap(water, "water", `Lattice="9 0 0 0 9 0 0 0 9" Properties=species:S:1:pos:R:3 pbc="F F F" step=1`): "H2O",
		swap(v2000, "O   0  0", "O   0  5"):                                                                   "H2O charge=-1",
		swap(v2000, "O   0  0", "O   0  5", "M  E", "M  RAD  1   1   3\nM  E"):                                "H2O multiplicity=3",
		swap(v2000, "M  E", "M  CHG  2   1  -1   2  -1\nM  E"):                                                "H2O charge=-2",
		swap(v3000, "0.1173 0", "0.1173 0 CHG=1 RAD=2"):                                                       "H2O charge=1 multiplicity=2",
	} {
		if m, err := ParseOne(text, "w"); err != nil || state(m) != want {
			t.Errorf("%q gave %q and %v, not %q", text, state(m), err, want)
		}
	}
}

func TestAGeometryThatIsUnlikeItsElementsIsDoubted(t *testing.T) {
	for text, want := range map[string]string{
		"N 0 0 0\nN 0 0 1.098": "", "Ba 0 0 0\nO 0 0 1.94": "", "Ar 0 0 0\nAr 0 0 3.76": "", "He 0 0 0": "", water: "",
		"N 0 0 0\nN 0 0 0.8":                    "N and N are 0.80 Å apart",
		"os 0 0 0\nC 0 1.2 0.76\nC 0 -1.2 0.76": "Os and C are 1.42 Å apart",
		swap(water, "H ", "He "):                "as if a noble gas were bonded",
		"O 0 0 0\nH 0 0 1.81":                   "not in bohr",
	} {
		m, err := ParseOne(text, "w")
		if got := strings.Join(m.Doubts(), " "); err != nil || !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q gave %q and %v, not %q", text, got, err, want)
		}
	}
	if len(radii) != len(symbols()) {
		t.Errorf("%d radii for %d elements", len(radii), len(symbols()))
	}
}

func TestABadRecordSpoilsOnlyItself(t *testing.T) {
	for _, text := range []string{qm9 + "2\n\n" + atoms + qm9, noVersion + "$$$$\nbroken\n$$$$\n" + noVersion, water + "2\n\n" + atoms + water, water + "9\n\n" + atoms + water, v2000 + "$$$$\nbroken\n$$$$\n" + v3000} {
		if r := Parse(text, "w"); len(r) != 3 || r[0].Err != nil || r[1].Err == nil || r[2].Err != nil || r[2].Formula() != "H2O" {
			t.Errorf("%q gave %v", text, r)
		}
	}
}

// molecules puts each atom in a cell of its own, so that none overlap. It has no element whose hydrogens an SDF must give.
var molecules = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) (m Molecule) {
	for i := range rapid.IntRange(1, 12).Draw(t, "atoms") {
		atom := Atom{Number: rapid.OneOf(rapid.IntRange(1, 5), rapid.IntRange(17, 103)).Draw(t, "element")}
		for axis := range atom.At {
			atom.At[axis] = float64(rapid.IntRange(-9999, 9999).Draw(t, "at")+40000*i-200000) / 1e4
		}
		m.Atoms = append(m.Atoms, atom)
	}
	m.Charge = new(rapid.SampledFrom([]int{-3, -1, 1, 2}).Draw(t, "charge"))
	return m
}), 1, 4)

func requireSame(t *rapid.T, text string, written []Molecule) {
	read := Parse(text, "w")
	if len(read) != len(written) {
		t.Fatalf("%d records of:\n%s", len(read), text)
	}
	for i, r := range read {
		if r.Err != nil || r.XYZ() != written[i].XYZ() {
			t.Fatalf("%v\n%s\nfrom:\n%s", r.Err, r.XYZ(), text)
		}
	}
}

func TestAnyFramesSurviveXYZ(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		written, text := molecules.Draw(t, "molecules"), ""
		gap, end := rapid.SampledFrom([]string{" ", "\t", ",", " , ", ";"}).Draw(t, "gap"), rapid.SampledFrom([]string{"\n", "\r\n", "\n\n"}).Draw(t, "end")
		for _, m := range written {
			text += fmt.Sprintf("%d\ncharge=%d%s", len(m.Atoms), *m.Charge, end)
			for _, a := range m.Atoms {
				label := rapid.SampledFrom([]string{a.Symbol(), strings.ToLower(a.Symbol()), a.Symbol() + "12", fmt.Sprint(a.Number)}).Draw(t, "label")
				text += fmt.Sprint(label, gap, a.At[0], gap, a.At[1], gap, a.At[2], end)
			}
		}
		requireSame(t, text, written)
	})
}

func TestAnyRecordsSurviveSDF(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		written, text := molecules.Draw(t, "molecules"), ""
		for _, m := range written {
			text += fmt.Sprintf("%s\n\n\n%3d  0  0  0  0  0  0  0  0  0999 V2000\n", rapid.StringMatching(`[a-z 0-9]*`).Draw(t, "title"), len(m.Atoms))
			for _, a := range m.Atoms {
				text += fmt.Sprintf("%10.4f%10.4f%10.4f %-3s 0  0\n", a.At[0], a.At[1], a.At[2], a.Symbol())
			}
			text += fmt.Sprintf("M  CHG  1 %3d %3d\nM  END\n> <n>\n3\n\n$$$$\n", len(m.Atoms), *m.Charge)
		}
		requireSame(t, text, written)
	})
}

func TestAnyRecordsSurviveV3000(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		written, text := molecules.Draw(t, "molecules"), ""
		for _, m := range written {
			text += fmt.Sprintf("\n\n\n  0  0  0     0  0            999 V3000\nM  V30 BEGIN CTAB\nM  V30 COUNTS %d 0 0 0 0\nM  V30 BEGIN ATOM\n", len(m.Atoms))
			for i, a := range m.Atoms {
				line := fmt.Sprint(3*i+1, " ", a.Symbol(), " ", a.At[0], a.At[1], a.At[2], " 0")
				if i == 0 {
					line += fmt.Sprint(" CHG=", *m.Charge)
				}
				at := rapid.IntRange(1, len(line)-1).Draw(t, "continued at")
				text += "M  V30 " + line[:at] + "-\nM  V30 " + line[at:] + "\n"
			}
			text += "M  V30 END ATOM\nM  V30 END CTAB\nM  END\n$$$$\n"
		}
		requireSame(t, text, written)
	})
}

func TestAnyRowsSurviveAManifest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		gap, charges := rapid.SampledFrom([]string{",", ";", "\t"}).Draw(t, "gap"), rapid.SliceOfN(rapid.IntRange(-9, 9), 1, 5).Draw(t, "charges")
		text := rapid.SampledFrom([]string{"", "My set\n\n"}).Draw(t, "title") + "Multiplicity" + gap + "File name" + gap + "CHARGE\n"
		for i, charge := range charges {
			text += fmt.Sprintf("%d%sm%d.xyz%s%+d\n\n", i+1, gap, i, gap, charge)
		}
		rows, err := parseManifest(text, "m.csv")
		if err != nil || len(rows) != len(charges) {
			t.Fatalf("%v, %v", rows, err)
		}
		for i, row := range rows {
			if row.Source != fmt.Sprintf("m%d.xyz", i) || row.Stated["charge"] != charges[i] || row.Stated["uhf"] != i {
				t.Fatalf("row %d is %v", i, row)
			}
		}
	})
}

func TestAManifestFindsItsFilesBesideItAndKeepsEachRowsFault(t *testing.T) {
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"in/w.xyz": water + water,
		"set.csv": "file,name,charge,notes\nin\\w.xyz,ion,1,x\nlost.xyz,,,\nin/w.xyz,half,0.5,\n", "spin.csv": "file,Spin\nw.xyz,1\n", "slip.csv": "file,chrage\nw.xyz,1\n"})
	entries, err := Load(filepath.Join(dir, "set.csv"))
	got := ""
	for _, e := range entries {
		got += fmt.Sprintln(e.Name, e.Formula(), e.Stated, e.Err != nil)
	}
	if want := "ion#1 H2O map[charge:1] false\nion#2 H2O map[charge:1] false\nlost  map[] true\nhalf  map[] true\n"; err != nil || got != want {
		t.Errorf("%v:\n%s", err, got)
	}
	for name, want := range map[string]string{"spin.csv": "could be S, 2S or 2S+1", "slip.csv": `did you mean "charge"`} {
		if _, err := Load(filepath.Join(dir, name)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func fuzzRecords(f *testing.F, form format, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		records := form.parse(text, "w")
		if len(records) == 0 {
			t.Fatal("neither a molecule nor an error")
		}
		for _, r := range records {
			if _, _, nearest := r.Nearest(); r.Err == nil && (len(r.Atoms) == 0 || math.IsNaN(nearest) || nearest < closest || r.Formula() == "") {
				t.Fatalf("accepted %v", r)
			}
		}
	})
}

func FuzzXYZ(f *testing.F) {
	fuzzRecords(f, xyz, water+water, qm9, atoms, swap(water, "water", `charge=1 mult 2 spin=1 pbc="F" Properties=species:S:1:pos:R:3`))
}

func FuzzSDF(f *testing.F) {
	fuzzRecords(f, sdf, noVersion, v2000+"$$$$\n"+v3000, swap(v2000, "M  E", "M  CHG  1   1  -1\nM  E"))
}

func FuzzManifest(f *testing.F) {
	f.Add("file;charge;multiplicity;uhf\nw.xyz;-1;2;1\n")
	f.Fuzz(func(t *testing.T, text string) {
		rows, err := parseManifest(text, "m.csv")
		if (err == nil) == (len(rows) == 0) {
			t.Fatalf("%v with %v", rows, err)
		}
		for _, row := range rows {
			if row.Err == nil && row.Source == "" {
				t.Fatalf("accepted %v", row)
			}
		}
	})
}
