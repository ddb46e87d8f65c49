package tools

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"tandem/internal/agent"
	"tandem/internal/machine/catalog"
	"tandem/internal/testenv"
)

func TestTheBestHitIsNamedAmongManyGoodOnes(t *testing.T) {
	var list strings.Builder
	list.WriteString("field,get_pv,set_pv\n")
	for i := range 24 * 7 {
		fmt.Fprintf(&list, "x_kick,SR%02dA-PC-HSTR-%02d:I,SR%02[1]dA-PC-HSTR-%02d:SETI\n", i/7+1, i%7+1)
	}
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"list.csv": list.String()})
	tool := SearchDevice(func(ctx context.Context) (*catalog.Catalog, error) {
		return catalog.Open(ctx, catalog.Options{Dir: dir, Sources: []string{"list.csv"}})
	})
	var call agent.Call
	call.Arguments = `{"query": "horizontal corrector 2 setpoint cell 3"}`
	output, err := tool.Run(t.Context(), call)
	if seen := fmt.Sprint(output.Terse); err != nil || !strings.Contains(seen, "read back by SR03A-PC-HSTR-02:I") {
		t.Error(seen, err)
	}
	call.Arguments = `{"query": "horizontal corrector setpoint cell 30"}`
	if absent, err := tool.Run(t.Context(), call); err != nil || !strings.Contains(absent.Summary, "does not match cell 30") || strings.Contains(output.Summary, "Warning") {
		t.Error(output.Summary, absent.Summary, err)
	}
}
