package orbital

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "7") // the command line overrides it
	m.Run()
}

var wavefunctions = rapid.Custom(func(t *rapid.T) (w Wavefunction) {
	number, functions := rapid.Float64Range(-2, 2), 0
	for atom := range rapid.IntRange(1, 3).Draw(t, "atoms") {
		w.Atoms = append(w.Atoms, Atom{atom + 1, [3]float64(rapid.SliceOfN(number, 3, 3).Draw(t, "at"))})
		for _, l := range rapid.SliceOfN(rapid.IntRange(0, 2), 1, 3).Draw(t, "shells") {
			shell := Shell{Atom: atom, L: l}
			for _, exponent := range rapid.SliceOfN(rapid.Float64Range(0.05, 20), 1, 3).Draw(t, "exponents") {
				shell.Primitives = append(shell.Primitives, Primitive{exponent, number.Draw(t, "coefficient")})
			}
			w.Shells, functions = append(w.Shells, shell), functions+shell.functions()
		}
	}
	w.Orbitals = rapid.SliceOfN(rapid.SliceOfN(number, functions, functions), 3, 3).Draw(t, "orbitals")
	return w
})

func molden(w Wavefunction) string {
	text := "[Molden Format]\n[Title]\n[Atoms] AU\n"
	for i, a := range w.Atoms {
		text += fmt.Sprintln("X", i+1, a.Number, a.At[0], a.At[1], a.At[2])
	}
	text += "[GTO]\n"
	for i, s := range w.Shells {
		if i == 0 || s.Atom != w.Shells[i-1].Atom {
			text += fmt.Sprintf("\n  %d 0\n", s.Atom+1)
		}
		text += fmt.Sprintf(" %c %d 1.00\n", "spd"[s.L], len(s.Primitives))
		for _, p := range s.Primitives {
			text += fmt.Sprintln(p.Exponent, p.Coefficient)
		}
	}
	text += "[MO]\n"
	for _, orbital := range w.Orbitals {
		text += "Sym= 1a\nEne= -0.5\nSpin= Alpha\nOccup= 2.0\n"
		for i, c := range orbital {
			text += fmt.Sprintln(i+1, c)
		}
	}
	return text
}

func TestAnyWavefunctionSurvivesMoldenAndACutFileIsRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := wavefunctions.Draw(t, "w")
		text := molden(w)
		w.Orbitals = w.Orbitals[1:]
		if read, err := ReadMolden(strings.NewReader(text), 1, 2); err != nil || !reflect.DeepEqual(read, w) {
			t.Fatalf("%v: %v", err, read)
		}
		lines := strings.Split(strings.TrimSpace(text), "\n")
		cut := strings.Join(lines[:rapid.IntRange(0, len(lines)-1).Draw(t, "lines")], "\n")
		if _, err := ReadMolden(strings.NewReader(cut), 1, 2); !errors.Is(err, BadMolden) {
			t.Fatalf("a cut file gave %v", err)
		}
	})
}

// plainly is the definition, with no screening and no tables.
func plainly(w Wavefunction, orbital []float64, at [3]float64) (value float64) {
	for _, s := range w.Shells {
		centre := w.Atoms[s.Atom].At
		x, y, z, root3 := at[0]-centre[0], at[1]-centre[1], at[2]-centre[2], math.Sqrt(3)
		for _, angular := range [][]float64{{1}, {x, y, z}, {x * x, y * y, z * z, root3 * x * y, root3 * x * z, root3 * y * z}}[s.L] {
			for _, p := range s.Primitives {
				value += orbital[0] * angular * p.Coefficient * math.Exp(-p.Exponent*(x*x+y*y+z*z))
			}
			orbital = orbital[1:]
		}
	}
	return value
}

func place(g Grid, n int) (at [3]float64) {
	for axis, i := range [3]int{n / g.Points[2] / g.Points[1], n / g.Points[2] % g.Points[1], n % g.Points[2]} {
		at[axis] = g.Origin[axis] + float64(i)*g.Spacing
	}
	return at
}

func TestScreeningChangesNoValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := wavefunctions.Draw(t, "w")
		g := w.Around(0.9, 5)
		for n, got := range w.Evaluate(context.Background(), g, w.Orbitals[0]) {
			at := place(g, n)
			if want := plainly(w, w.Orbitals[0], at); math.Abs(float64(got)-want) > 3e-7*(1+math.Abs(want)) {
				t.Fatalf("at %v it is %g, not %g", at, got, want)
			}
		}
	})
}

// gaussian is one normalised function of a shell.
func gaussian(l, function int, exponent float64) Wavefunction {
	norm := math.Pow(2*exponent/math.Pi, 0.75) * math.Pow(4*exponent, float64(l)/2) / math.Sqrt([]float64{1, 1, 3}[l])
	shell := Shell{L: l, Primitives: []Primitive{{exponent, norm}}}
	orbital := make([]float64, shell.functions())
	orbital[function] = 1
	return Wavefunction{[]Atom{{Number: 1}}, []Shell{shell}, [][]float64{orbital}}
}

func TestTheGridHoldsDiffuseAndTightFunctionsOrSaysThatItCannot(t *testing.T) {
	for _, w := range []Wavefunction{gaussian(0, 0, 0.03), gaussian(1, 2, 0.05), gaussian(2, 0, 0.1), gaussian(2, 4, 1), gaussian(2, 3, 15)} {
		if g, values, err := w.Sample(t.Context()); err != nil || math.Abs(g.Norm(values[0])-1) > 0.005 {
			t.Errorf("%v gave %v", w, err)
		}
	}
	if _, _, err := gaussian(0, 0, 1e5).Sample(t.Context()); !errors.Is(err, Coarse) {
		t.Errorf("a spike gave %v", err)
	}
}

func TestAValueIsWrittenWithSixDigits(t *testing.T) {
	for value, want := range map[float64]string{0: "  0.00000E+00", 1: "  1.00000E+00", -9.999999e-3: " -1.00000E-02", 1e-45: "  1.00000E-45", 123456.7: "  1.23457E+05"} {
		if got := string(appendValue(nil, value)); got != want {
			t.Errorf("%g is %q", value, got)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		value := float64(rapid.Float32().Draw(t, "value"))
		text := string(appendValue(nil, value))
		if read, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err != nil || math.Abs(read-value) > 5.001e-6*math.Abs(value) || fmt.Sprintf("%13.5E", read) != text {
			t.Fatalf("%g is %q", value, text)
		}
	})
}

func TestACubeHoldsItsGridItsAtomsAndEveryValueWithZFastest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := wavefunctions.Draw(t, "w")
		g := w.Around(rapid.Float64Range(0.7, 2).Draw(t, "spacing"), 2)
		var text strings.Builder
		if err := w.WriteCube(&text, "title", g, w.Evaluate(context.Background(), g, w.Orbitals[0])); err != nil {
			t.Fatal(err)
		}
		words := strings.Fields(strings.SplitN(text.String(), "\n", 3)[2])
		next := func(want ...float64) {
			for _, x := range want {
				if got, err := strconv.ParseFloat(words[0], 64); err != nil || math.Abs(got-x) > 1e-5*(1+math.Abs(x)) {
					t.Fatalf("%s stands for %g", words[0], x)
				}
				words = words[1:]
			}
		}
		next(float64(len(w.Atoms)), g.Origin[0], g.Origin[1], g.Origin[2])
		next(float64(g.Points[0]), g.Spacing, 0, 0, float64(g.Points[1]), 0, g.Spacing, 0, float64(g.Points[2]), 0, 0, g.Spacing)
		for _, a := range w.Atoms {
			next(float64(a.Number), float64(a.Number), a.At[0], a.At[1], a.At[2])
		}
		for n := range int(g.size()) {
			next(plainly(w, w.Orbitals[0], place(g, n)))
		}
		if len(words) > 0 {
			t.Fatalf("%d numbers too many", len(words))
		}
	})
}

func FuzzMolden(f *testing.F) {
	f.Add(molden(wavefunctions.Example(1)))
	f.Add(molden(gaussian(2, 4, 1)))
	f.Fuzz(func(t *testing.T, text string) {
		w, err := ReadMolden(strings.NewReader(text), 0)
		if err != nil {
			return
		}
		for _, value := range w.Evaluate(t.Context(), Grid{Spacing: 1, Points: [3]int{2, 3, 4}}, w.Orbitals[0]) {
			if math.IsNaN(float64(value)) {
				t.Fatal("a value is NaN")
			}
		}
	})
}
