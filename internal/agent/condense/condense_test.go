package condense

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func condensed(t *testing.T, value any, limit int) (string, bool) {
	t.Helper()
	tree, err := TreeOf(value)
	if err != nil {
		t.Fatal(err)
	}
	small, shortened := Within(tree, limit)
	return JSON(small), shortened
}

func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s is missing from %s", part, text)
		}
	}
}

func TestOnlyTheNoiseOfComputedNumbersIsRoundedAway(t *testing.T) {
	given := `{"z":0.30000000000000004,"rf":499680598.12345678,"typed":123.4567891,"id":12345678901234567890,"row":[0.12345678901234,-1.23456789012345e-7,2]}`
	want := `{"z":0.3,"rf":499680598.123,"typed":123.4567891,"id":12345678901234567890,"row":[0.12346,-1.2346e-07,2]}`
	if got, shortened := condensed(t, json.RawMessage(given), 1000); got != want || shortened {
		t.Errorf("got %s, shortened: %v", got, shortened)
	}
}

func TestReadingsAreSummedByFamilyWithAlarmsFirst(t *testing.T) {
	var readings []map[string]any
	add := func(name string, value any, severity string) {
		readings = append(readings, map[string]any{"channel": name, "value": value, "units": "mm", "severity": severity})
	}
	for pass := range 2 {
		for i := range 100 {
			add(fmt.Sprintf("SR%03d:BPM1:X", i), (i%2*7-4)*(pass+1), "NO_ALARM")
			add(fmt.Sprintf("SR%03d:BPM1:Y", i), 0, "NO_ALARM")
		}
	}
	add("SR:TUNE", 0.21, "NO_ALARM")
	add("SR100:BPM1:X", 99, "INVALID")
	got, shortened := condensed(t, readings, 24_000)
	holds(t, got, `[{"channel":"SR100:BPM1:X","severity":"INVALID","units":"mm","value":99}`, `"value":0.21`, `"count":100,"each":0`,
		`{"channels":"SR*:BPM1:X","severity":"NO_ALARM","units":"mm","count":100,"mean":-0.5,"rms":3.5355,"min":{"SR000:BPM1:X":-4},"max":{"SR001:BPM1:X":3}}`,
		`"occurrence":2,"count":100,"mean":-1,"rms":7.0711`)
	if !shortened || len(got) > 1000 {
		t.Errorf("it has %d bytes", len(got))
	}
}

func TestEachActionKeepsItsOwnNumbersBesideAMatrix(t *testing.T) {
	matrix, waveform := map[string]map[string]float64{}, make([]any, 2000)
	for c := range 20 {
		row := map[string]float64{}
		for b := range 173 {
			row[fmt.Sprintf("BPM%d", b)] = math.Sin(float64(c + b))
		}
		matrix[fmt.Sprint("COR", c)] = row
	}
	matrix["COR7"]["BPM9"], waveform[5] = 12, 3
	got, _ := condensed(t, map[string]any{"waveform": waveform, "tables": []any{
		map[string]any{"action": 1, "csv": "a.csv", "slopes": matrix},
		map[string]any{"action": 2, "csv": "b.csv", "slopes": map[string]any{"Q1": map[string]float64{"TUNE": 1.0 / 3}}}}}, 24_000)
	holds(t, got, `"action":1,"csv":"a.csv","slopes":{"COR* / BPM*":{"count":3460`, `"max":{"COR7 / BPM9":12}`,
		`"action":2,"csv":"b.csv","slopes":{"Q1":{"TUNE":0.33333333}}`, `"count":2000,"without_a_number":1999`)
}

func TestALongTextKeepsItsEnd(t *testing.T) {
	got, shortened := condensed(t, map[string]string{"output": strings.Repeat("é", 9000) + "KeyError", "state": "failed"}, 2000)
	if holds(t, got, "KeyError", "bytes are left out", `"state":"failed"`); !shortened {
		t.Error("it does not say that it was shortened")
	}
}

func anyTree(depth int) *rapid.Generator[any] {
	leaves := []*rapid.Generator[any]{rapid.Float64Range(-math.MaxFloat64, math.MaxFloat64).AsAny(), rapid.String().AsAny(), rapid.Just[any](nil),
		rapid.SliceOfN(rapid.Float64Range(-math.MaxFloat64, math.MaxFloat64), 0, 200).AsAny()}
	if depth > 0 {
		keys := rapid.OneOf(rapid.SampledFrom([]string{"channel", "value", "error", "time"}), rapid.StringMatching(`a[0-9*/]{0,3}`))
		leaves = append(leaves, rapid.SliceOf(anyTree(depth-1)).AsAny(), rapid.MapOf(keys, anyTree(depth-1)).AsAny())
	}
	return rapid.OneOf(leaves...)
}

func TestAnyTreeComesOutAsJSONWithinItsLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree, err := TreeOf(anyTree(3).Draw(t, "tree"))
		limit := rapid.IntRange(500, 5000).Draw(t, "limit")
		small, _ := Within(tree, limit)
		if text := JSON(small); err != nil || !json.Valid([]byte(text)) || len(text) > limit*11/10 {
			t.Fatalf("%v: %d bytes: %s", err, len(text), text)
		}
	})
}

func TestAFewReadingsKeepTheirValuesAndAFamilySpansItsSections(t *testing.T) {
	var readings []map[string]any
	for i := range 40 {
		readings = append(readings, map[string]any{"channel": fmt.Sprintf("SR%02d%c-DI-BPM:X", i, "CS"[i%2]), "value": i, "severity": "NO_ALARM"})
	}
	got, _ := condensed(t, readings, 24_000)
	holds(t, got, `"channels":"SR*-DI-BPM:X"`, `"count":40`, `"SR17S-DI-BPM:X":17`)
}

func responses(correctors, bpms int) map[string]map[string]float64 {
	matrix := map[string]map[string]float64{}
	for c := range correctors {
		row := map[string]float64{}
		for b := range bpms {
			row[fmt.Sprintf("SR%02dC-DI-EBPM-01:SA:X", b)] = 0.625 * float64(1-2*((b+c)%2))
		}
		matrix[fmt.Sprintf("SR%02dA-PC-HSTR-01:SETI", c)] = row
	}
	return matrix
}

func TestASmallMatrixKeepsEveryNumberWithItsSign(t *testing.T) {
	matrix := responses(3, 24)
	delete(matrix["SR01A-PC-HSTR-01:SETI"], "SR01C-DI-EBPM-01:SA:X")
	got, _ := condensed(t, matrix, 24_000)
	holds(t, got, `{"columns":["SR00C-DI-EBPM-01:SA:X","SR01C-DI-EBPM-01:SA:X",`,
		`"SR00A-PC-HSTR-01:SETI":[0.625,-0.625,0.625,`, `"SR01A-PC-HSTR-01:SETI":[-0.625,null,-0.625,0.625,`)
}

func TestALargeMatrixNamesItsWeakestRowAndColumn(t *testing.T) {
	matrix := responses(24, 24)
	for bpm := range matrix["SR04A-PC-HSTR-01:SETI"] {
		matrix["SR04A-PC-HSTR-01:SETI"][bpm] /= 2
	}
	for _, row := range matrix {
		row["SR18C-DI-EBPM-01:SA:X"] = 0
	}
	got, _ := condensed(t, matrix, 24_000)
	holds(t, got, `"rms_of_each_row":{"count":24`, `"min":{"SR04A-PC-HSTR-01:SETI":0.30592}`, `"min":{"SR18C-DI-EBPM-01:SA:X":0}`)
}
