// Command cube times Tandem's evaluation of two orbitals for bench/cube/compare.py.
//
//	cube MOLDEN HOMO [VALUES]
//
// It prints the grid and its times as JSON. HOMO counts from 0.
// With VALUES, it also times the cube files' text, and saves the values there as float32s.
package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"log"
	"os"
	"slices"
	"strconv"
	"time"

	"tandem/internal/compute/orbital"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	homo := must(strconv.Atoi(os.Args[2]))
	w := must(orbital.ReadMolden(bytes.NewReader(must(os.ReadFile(os.Args[1]))), homo, homo+1))
	g, start := w.Around(0.2, 6), time.Now()
	values := [][]float32{w.Evaluate(context.Background(), g, w.Orbitals[0]), w.Evaluate(context.Background(), g, w.Orbitals[1])}
	evaluated := time.Now()
	if len(os.Args) > 3 {
		for _, v := range values {
			must(0, w.WriteCube(io.Discard, "", g, v))
		}
	}
	times := map[string]any{"grid": g, "evaluate": evaluated.Sub(start).Seconds(), "write": time.Since(evaluated).Seconds()}
	if len(os.Args) > 3 {
		must(0, os.WriteFile(os.Args[3], must(binary.Append(nil, binary.LittleEndian, slices.Concat(values...))), 0o644))
	}
	must(0, json.NewEncoder(os.Stdout).Encode(times))
}
