package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"tandem/internal/machine/catalog"
)

var (
	areas   = strings.Split("SR storage ring,BR booster,LI linac,TL transfer line,FE front end", ",")
	devices = strings.Split("HCM horizontal corrector,VCM vertical corrector,QF focusing quadrupole,QD defocusing quadrupole,SX sextupole,BEND dipole,"+
		"BPM beam position monitor,IP ion pump,GV gate valve,CAV RF cavity,KLY klystron,BLM loss monitor,CAM camera,MTR motor,TC thermocouple,CCG gauge", ",")
	signals = strings.Split("I current,V voltage,P pressure,T temperature,X horizontal position,Y vertical position,PHS phase,PWR power,FLOW water flow,GAIN gain", ",")
	roles   = strings.Split("SP setpoint,RB readback,HI upper limit,LO lower limit,FLT fault", ",")
)

func generate(count int, irregular bool) string {
	random := rand.New(rand.NewPCG(1, 1))
	var list strings.Builder
	list.WriteString("name,description,subsystem\n")
	for i := range count {
		next := func(from []string) (code, words string) {
			code, words, _ = strings.Cut(from[i%len(from)], " ")
			i /= len(from)
			return code, words
		}
		role, roleWords := next(roles)
		signal, signalWords := next(signals)
		device, deviceWords := next(devices)
		area, areaWords := next(areas)
		if irregular {
			device += fmt.Sprintf("-%c%c%c", 'A'+random.IntN(26), 'A'+random.IntN(26), 'A'+random.IntN(26))
		}
		fmt.Fprintf(&list, "%s%02d:%s-%02d:%s:%s,%s %s %s %s,%s\n", area, i/10+1, device, i%10+1, signal, role, areaWords, deviceWords, signalWords, roleWords, area)
	}
	return list.String()
}

func queries() (all []string) {
	random := rand.New(rand.NewPCG(2, 2))
	words := func(from []string) string { return strings.SplitN(from[random.IntN(len(from))], " ", 2)[1] }
	for n := 1; n <= 25; n++ {
		all = append(all, words(signals),
			fmt.Sprintf("%s %s %s", words(devices), words(signals), words(roles)),
			fmt.Sprintf("show the first five %s %s readbacks in the %s", words(devices), words(signals), words(areas)),
			fmt.Sprintf("%s %s in sectors %d to %d", words(devices), words(signals), n, n+2),
			fmt.Sprintf("%s and %s of %s 3, and the last %s fault", words(signals), words(signals), words(devices), words(devices)),
			fmt.Sprintf("quadrapole temprature cell %d", n),
			fmt.Sprintf("SR%02d:BPM-03:X:RB", n),
			fmt.Sprintf("*%02d:QF-*:I:SP", n))
	}
	return all
}

func latency(count int, irregular bool) error {
	dir, err := os.MkdirTemp("", "search")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	list := generate(count, irregular)
	if err := os.WriteFile(filepath.Join(dir, "list.csv"), []byte(list), 0o600); err != nil {
		return err
	}
	var c *catalog.Catalog
	for _, step := range []string{"build the index", "open it again"} {
		start := time.Now()
		if c, err = catalog.Open(context.Background(), catalog.Options{Dir: dir, Sources: []string{"list.csv"}, CacheDir: dir}); err != nil {
			return err
		}
		fmt.Printf("%s: %d channels in %v\n", step, c.Len(), time.Since(start).Round(time.Millisecond))
		runtime.GC()
	}
	defer c.Close()
	var searches, scans []time.Duration
	for i, text := range queries() {
		start := time.Now()
		c.Search(catalog.Query{Text: text, Limit: 50})
		searches = append(searches, time.Since(start))
		if i%9 == 0 {
			start = time.Now()
			for word := range strings.FieldsSeq(text) {
				_ = strings.Count(list, word)
			}
			scans = append(scans, time.Since(start))
		}
	}
	slices.Sort(searches)
	slices.Sort(scans)
	median := searches[len(searches)/2]
	fmt.Printf("%d queries: median %v, 95th percentile %v, slowest %v\n", len(searches), median, searches[len(searches)*95/100], searches[len(searches)-1])
	fmt.Printf("the median is %.0f times faster than counting the query's words in the list, in memory\n", float64(scans[len(scans)/2])/float64(median))
	return nil
}
