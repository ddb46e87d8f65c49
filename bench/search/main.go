// Search measures channel search.
//
//	go run ./bench/search [-half odd|even] [-v] CHANNELS QUERIES   R-precision
//	go run ./bench/search [-channels N] [-irregular]               latency on a generated list
//
// QUERIES is a JSON list of {"user_query": TEXT, "targeted_pv": [NAME or PATTERN, ...]}.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"

	"tandem/internal/machine/catalog"
)

func main() {
	half := flag.String("half", "", "only the odd or the even queries, counting from 1")
	verbose := flag.Bool("v", false, "show each query that misses")
	channels := flag.Int("channels", 1_000_000, "the size of the generated list")
	irregular := flag.Bool("irregular", false, "generate names of which hardly two differ only in their numbers")
	flag.Parse()
	err := errors.New("give a channels file and a queries file, or neither")
	switch flag.NArg() {
	case 0:
		err = latency(*channels, *irregular)
	case 2:
		err = precision(flag.Arg(0), flag.Arg(1), *half, *verbose)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func precision(channels, queriesFile, half string, verbose bool) error {
	c, err := catalog.Open(context.Background(), catalog.Options{Sources: []string{channels}})
	if err != nil {
		return err
	}
	text, err := os.ReadFile(queriesFile)
	if err != nil {
		return err
	}
	var queries []struct {
		Text    string   `json:"user_query"`
		Targets []string `json:"targeted_pv"`
	}
	if err := json.Unmarshal(text, &queries); err != nil {
		return err
	}
	sum, count := 0.0, 0
	for i, q := range queries {
		if half == "odd" && i%2 == 1 || half == "even" && i%2 == 0 {
			continue
		}
		wanted := map[string]bool{}
		for _, target := range q.Targets {
			names, err := c.Match(target)
			if err != nil {
				return fmt.Errorf("query %d: %w", i+1, err)
			}
			for _, name := range names {
				wanted[name] = true
			}
		}
		if len(wanted) == 0 {
			return fmt.Errorf("query %d has no targeted_pv", i+1)
		}
		right, wrong := 0, []string{}
		for _, hit := range c.Search(catalog.Query{Text: q.Text, Limit: len(wanted)}) {
			if wanted[hit.Channel] {
				right++
			} else {
				wrong = append(wrong, hit.Channel)
			}
		}
		if verbose && right < len(wanted) {
			fmt.Printf("%d/%d %s\n    wanted %s, got %s\n", right, len(wanted), q.Text, q.Targets[0], wrong[:min(3, len(wrong))])
		}
		sum, count = sum+float64(right)/float64(len(wanted)), count+1
	}
	fmt.Printf("R-precision %.3f over %d queries and %d channels\n", sum/float64(count), count, c.Len())
	return nil
}
