package catalog

import (
	"path/filepath"
	"strings"
	"testing"
)

// listed opens one list, and spells its entries as CHANNEL[=ROLE][>READBACK].
func listed(t *testing.T, source, text string) (entries, warning string, err error) {
	t.Helper()
	name, _, _ := strings.Cut(source, "?")
	dir := workspace(t, name, text)
	o := Options{Dir: dir, Sources: []string{source}, CacheDir: filepath.Join(dir, "cache")}
	if _, err := Open(t.Context(), o); err != nil {
		return "", "", err
	}
	c := Cached(o)
	defer c.Close()
	var all []string
	for i := range c.Len() {
		e := c.entry(i)
		all = append(all, strings.TrimSuffix(strings.TrimSuffix(e.Channel+"="+e.Role, "=")+">"+e.Readback, ">"))
	}
	return strings.Join(all, " "), c.Warning(), nil
}

func TestSetpointsAndReadbacksArePairedUnderTheirUsualHeadings(t *testing.T) {
	const want = "B1:X=reading Q1:I=reading Q1:SETI=setting>Q1:I V1:CMD=setting"
	for _, headings := range []string{"get_pv,set_pv", "Readback,Setpoint", "Read PV,Write PV", "pvRB,pvSP", "getPV,setPV", "RBV,Set point",
		"PV (readback),PV (set)", "readback_channel,setpoint_channel", "GETPV,SETPV", "Monitor PV name,Control PV name"} {
		text := "PV list\nid,name," + headings + "\n1,Q1,Q1:I,Q1:SETI\n2,B1,B1:X,\n3,DRIFT,,\n4,V1,n/a,V1:CMD\n5,V1,V1:CMD,-\n"
		if got, warning, err := listed(t, "a.csv", text); got != want || warning != "" {
			t.Errorf("%s: %s, %q, %v", headings, got, warning, err)
		}
	}
}

func TestTheNamesComeFromTheColumnThatHoldsThem(t *testing.T) {
	for _, c := range [][3]string{
		{"a.csv", "PV #,Signal,EPICS Process Variable (PV),Units\n1,Hutch air,T:A,%", "T:A"},
		{"a.csv", "PV #,PV\n1,T:A", "T:A"},
		{"a.csv", "PV,Name\n1,T:A", "T:A"},
		{"a.csv", "Channel,Name\n0,T:A\n1,T:B", "T:A T:B"},
		{"a.csv", "Channel,Record name\nCH1,T:A", "T:A"},
		{"a.csv", "Name,Archived PV\nHutch air,T:A", "T:A"},
		{"a.csv", "name,Interlock PV\nT:A,T:B", "T:A"},
		{"a.csv", "name,setpoint,readback\nT:A,1.5,yes", "T:A"},
		{"a.csv", "name,address\nAir,sr/air/1/flow", "sr/air/1/flow"},
		{"a.csv", "name,manual,host\nair_flow,http://wiki/air,10.0.0.1:5064", "air_flow"},
		{"a.csv", "name,get_pv,set_pv\nQUAD:1,QUAD:1:BACT,QUAD:1:BDES", "QUAD:1:BACT=reading QUAD:1:BDES=setting>QUAD:1:BACT"},
		{"a.csv", "name,get_pv,set_pv\nQ1,q1_rb,q1_sp", "q1_rb=reading q1_sp=setting>q1_rb"},
		{"a.csv", "name,get_pv\nB1,B1:X", "B1:X"},
		{"a.csv", "pv,readback\nT:m1,T:m1.RBV", "T:m1>T:m1.RBV T:m1.RBV"},
		{"a.csv", "name,pv\nVacuum,\nAir,T:A", "T:A"},
		{"a.csv", "name,description\n", ""},
		{"a.csv", "ControlName,units\nT:A,m", "T:A"},
		{"a.csv", "ControlName,ReadbackName\nT:A,T:B", "T:A=setting>T:B T:B=reading"},
		{"a.csv", "PV #,PV\n#1,T:A\n#N/A,T:B\n# 3,T:C", "T:A T:B"},
		{"a.csv", "name,position\n,(m)\nT:A,1\nT:B,2\nTotal,3", "T:A T:B"},
		{"a.txt", "pv|description\nT:A|air", "T:A"},
		{"a.csv", "pv\nT:A\u200b\n\ufeffT:B\nNote: see above", "T:A T:B"},
		{"a.csv?names=tag", "name,Tag\nair,T:A", "T:A"},
		{"a.json", `[{"name": "Q1", "get_pv": "Q1:I", "set_pv": "Q1:S"}, {"name": "B1", "get_pv": "B1:X"}]`, "B1:X=reading Q1:I=reading Q1:S=setting>Q1:I"},
		{"a.json", `{"Q1": {"readback": "Q1:I", "setpoint": "Q1:S"}}`, "Q1:I=reading Q1:S=setting>Q1:I"},
		{"a.json", `{"current": {"pv": "R:I"}}`, "R:I"},
		{"a.json", `[{"name": "T:A"}, {"Name": "T:B"}, {"pv": "T:C"}, "T:D"]`, "T:A T:B T:C T:D"},
	} {
		if got, warning, err := listed(t, c[0], c[1]); got != c[2] || warning != "" || err != nil {
			t.Errorf("%q: %s, %q, %v", c[1], got, warning, err)
		}
	}
}

func TestAColumnInDoubtIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"name,Tag\nair,T:A":                                   `but "Tag" (T:A) may hold them`,
		"name,X PV,Y PV\nBPM1,B:X,B:Y":                        `but "X PV" (B:X) may hold them`,
		"name,setpoint,readback\nQ1,q1_sp,q1_rb":              `but "setpoint" (q1_sp) may hold them`,
		"name,get_pv\nBPM:1,BPM:1:X":                          "may name devices",
		"PV #,Signal\n1,T:A":                                  `taken from "Signal" (T:A)`,
		"name,pv,units\nAir,T:A,%\nWater,,l":                  "left out (1, the first at line 3)",
		"get_pv,set_pv\nT:A,T:B\nT:C,T:D\nT:E,ask first":      "left out (1, the first at line 4)",
		"pv,units\nT:A,m\nT:B,m\n#REF!,m\n\"T:C,T:D\",m\nT:E": "left out (2, the first at line 4)",
		"pv,position\nT:A,1\nT:B,1 200.5":                     "not used (1, the first at line 3)",
		"pv\nT:A\nT:B\nT:C # spare":                           "left out (1, the first at line 4)",
		"name,pv\nAir,T:A T:B\nWater,T:C":                     "left out (1, the first at line 2)",
		"pv\nT:A\nT:B\n$(P)C":                                 "left out (1, the first at line 4)",
		"pv description\nT:A air\nT:B water":                  "does not hold channel names",
		"T:A,air\nT:B,spare channel\nT:C,water":               "has no header",
		"X PV,Y PV\nB:X,B:Y":                                  `both "X PV" (B:X) and "Y PV" (B:Y)`,
		"PV name,EPICS PV\nT:A,T:B":                           "could name the channels",
		"set_pv,write_pv,get_pv\nT:A,T:B,T:C":                 "could be the setpoints",
		"channel,description\n1,air\n2,water":                 `"channel" (1) does not hold channel names`,
		"name,units\nHutch air,%\nHutch water,l":              "does not hold channel names",
	} {
		_, said, err := listed(t, "a.csv", text)
		if err != nil {
			said = err.Error()
		}
		if !strings.Contains(said, want) {
			t.Errorf("%q: %s", text, said)
		}
	}
}

func TestAPairIsFoundByItsQuantityAndItsRole(t *testing.T) {
	text := "name,field,get_pv,set_pv\nM1,x_kick,M1:A,M1:B\nM2,y_kick,M2:A,M2:B\n"
	c := open(t, Options{Dir: workspace(t, "a.csv", text), Sources: []string{"a.csv"}})
	for query, want := range map[string]string{"x kick setpoint": "M1:B", "y kick readback": "M2:A"} {
		if hits := c.Search(Query{Text: query}); len(hits) < 2 || hits[0].Channel != want || hits[1].Score == 1 {
			t.Errorf("%s: %+v", query, hits)
		}
	}
}
