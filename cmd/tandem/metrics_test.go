//go:build unix

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tandem/internal/metrics"
	"tandem/internal/testenv"
)

func TestTheDashboardAsksOnlyForRealMetricsAndLabels(t *testing.T) {
	text, _ := os.ReadFile(filepath.Join(testenv.Root(), "examples", "grafana.json"))
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal(text, &dashboard); err != nil {
		t.Fatal(err)
	}
	shown := map[string]bool{}
	for _, panel := range dashboard.Panels {
		query := panel.Targets[0].Expr
		for _, name := range regexp.MustCompile(`tandem_\w+`).FindAllString(query, -1) {
			i := slices.IndexFunc(metrics.All, func(m metrics.Metric) bool {
				return m.Type != "summary" && name == m.Name || m.Type == "summary" && (name == m.Name+"_sum" || name == m.Name+"_count")
			})
			if i < 0 {
				t.Fatalf("%s is no metric", name)
			}
			shown[metrics.All[i].Name] = true
			for _, labels := range regexp.MustCompile(`by \(([\w, ]+)\)|\{(\w+)`).FindAllStringSubmatch(query, -1) {
				for label := range strings.SplitSeq(labels[1]+labels[2], ", ") {
					if !slices.Contains(metrics.All[i].Labels, label) {
						t.Errorf("%s has no label %s", name, label)
					}
				}
			}
		}
	}
	equal(t, "the number of metrics shown", len(shown), len(metrics.All))
}
