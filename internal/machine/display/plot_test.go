package display

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"tandem/internal/config"
)

func compact(t *testing.T, p Plot) string {
	file, err := p.File("epics")
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(`\n *`).ReplaceAllString(string(file), "")
}

func TestAPlotHoldsItsChannelsAsText(t *testing.T) {
	got := compact(t, Plot{Span: 90 * time.Minute, Traces: []Trace{
		{"A<1>", "mm"}, {"PVA://B", "A"}, {"tango://sr/ps/1/Gap", "mm"}, {"D", ""}, {"E", ""},
	}})
	for _, want := range []string{
		"<scroll>true</scroll><start>-5400 seconds</start><end>now</end>",
		"<axes><axis><name>mm</name>", "<pvlist><pv><display_name>A&lt;1&gt;</display_name><name>A&lt;1&gt;</name><axis>0</axis><color><red>0</red><green>114</green>",
		"<name>pva://B</name><axis>1</axis>", "<name>tga://sr/ps/1/Gap</name><axis>0</axis>", "<name>D</name><axis>2</axis>", "<name>E</name><axis>3</axis>",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s is not in\n%s", want, got)
		}
	}
}

func TestEachEPICSChannelOfAPlotNamesTheArchiver(t *testing.T) {
	traces := []Trace{{Channel: "A"}, {Channel: "pva://B"}, {Channel: "tango://sr/ps/1/Gap"}}
	for address, want := range map[string]string{
		"http://arch.lab:17668":                       "pbraw://arch.lab:17668/retrieval",
		"http://arch.lab:17668/":                      "pbraw://arch.lab:17668/retrieval",
		"https://ops:secret@arch.lab/ring/retrieval/": "pbraw://arch.lab/ring/retrieval",
	} {
		got := compact(t, Plot{Traces: traces, Span: time.Hour, Archiver: address})
		if strings.Count(got, "<archive><name>Archiver Appliance</name><url>"+want+"</url><key>1</key></archive></pv>") != 2 {
			t.Errorf("%s: %s", address, got)
		}
	}
	if got := compact(t, Plot{Traces: traces, Span: time.Hour}); strings.Contains(got, "<archive>") {
		t.Error(got)
	}
}

func TestAPastSpanIsTheSameInEveryZone(t *testing.T) {
	end := time.Date(2025, 1, 15, 14, 0, 0, 0, time.FixedZone("", 2*3600))
	got := compact(t, Plot{Traces: []Trace{{Channel: "A"}}, Span: time.Hour, End: end})
	if !strings.Contains(got, "<scroll>false</scroll><start>2025-01-15T11:00:00Z</start><end>2025-01-15T12:00:00Z</end>") {
		t.Error(got)
	}
}

func TestWhatPhoebusWouldMisreadIsRefused(t *testing.T) {
	one := []Trace{{Channel: "A"}}
	plots := []Plot{{Span: time.Hour}, {Traces: one}, {Traces: one, Span: 1 << 62},
		{Traces: slices.Repeat(one, 101), Span: time.Hour}, {Traces: []Trace{{"A", "${X}"}}, Span: time.Hour}}
	for _, name := range []string{"=1+1", "$(P):X", "ca://tgc://a/b/c/On", "tgc://a/b/c/On", "loc://x", "tango://a/b/c/On()", "tango://h:1/a/b/c/d", "sim://A", "doocs://A/B/C/D"} {
		plots = append(plots, Plot{Traces: []Trace{{Channel: name}}, Span: time.Hour})
	}
	for _, p := range plots {
		if file, err := p.File("epics"); err == nil {
			t.Errorf("%+v gave %s", p, file)
		}
	}
}

func TestAPlotOpensInTheConfiguredPhoebus(t *testing.T) {
	c := workspace(t)
	argv, err := PlotArguments(c, "runs/r1/my plot.plt")
	if err != nil {
		t.Fatal(err)
	}
	if got := received(t, argv); !slices.Equal(got, []string{"-server", "4918", "-resource", "file:///lab/runs/r1/my%20plot.plt"}) {
		t.Errorf("%q", got)
	}
	if _, none := PlotArguments(&config.Config{}, "a.plt"); !errors.Is(none, NoPhoebus) {
		t.Error(none)
	}
}
