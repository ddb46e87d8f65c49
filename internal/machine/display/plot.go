package display

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"tandem/internal/config"
	"tandem/internal/machine/channel"
)

const (
	mostTraces  = 100
	longestSpan = 50 * 365 * 24 * time.Hour // Phoebus counts the seconds in 32 bits
)

// A Plot is a strip chart for Phoebus's Data Browser.
type Plot struct {
	Traces []Trace
	Span   time.Duration
	End    time.Time // zero to follow the present

	// Archiver is the Archiver Appliance that has the EPICS channels' history, as archiver.url gives it.
	Archiver string
}

// A Trace is one channel of a plot. Those with the same units share an axis; one without has its own.
type Trace struct {
	Channel string
	Units   string
}

type document struct {
	XMLName     xml.Name `xml:"databrowser"`
	SaveChanges bool     `xml:"save_changes"`
	Legend      bool     `xml:"show_legend"`
	Toolbar     bool     `xml:"show_toolbar"`
	Scroll      bool     `xml:"scroll"`
	Start       string   `xml:"start"`
	End         string   `xml:"end"`
	Rescale     string   `xml:"archive_rescale"`
	Axes        []axis   `xml:"axes>axis"`
	PVs         []pv     `xml:"pvlist>pv"`
}

type axis struct {
	Name       string `xml:"name"`
	UseName    bool   `xml:"use_axis_name"`
	TraceNames bool   `xml:"use_trace_names"`
	Autoscale  bool   `xml:"autoscale"`
}

type pv struct {
	Label string `xml:"display_name"`
	Name  string `xml:"name"`
	Axis  int    `xml:"axis"`
	Red   uint8  `xml:"color>red"`
	Green uint8  `xml:"color>green"`
	Blue  uint8  `xml:"color>blue"`

	Archive *archive `xml:"archive"`
}

type archive struct {
	Name string `xml:"name"`
	URL  string `xml:"url"`
	Key  int    `xml:"key"`
}

// archiveAt names an appliance as Phoebus does, which takes http or https from its own settings.
// It is nil for no address. A password in the address stays out of the file.
func archiveAt(address string) *archive {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return nil
	}
	path := cmp.Or(strings.TrimRight(u.Path, "/"), "/retrieval")
	return &archive{Name: "Archiver Appliance", URL: (&url.URL{Scheme: "pbraw", Host: u.Host, Path: path}).String(), Key: 1}
}

var colours = [...]uint32{0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x000000}

// File is the plot as a .plt file. Names without a scheme belong to system. Each EPICS channel
// names the archive: Phoebus up to 5.0.2 uses its own only where use_default_archives is set.
func (p Plot) File(system string) ([]byte, error) {
	switch {
	case len(p.Traces) == 0 || len(p.Traces) > mostTraces:
		return nil, BadPlot.New("a plot takes 1 to %d channels, not %d", mostTraces, len(p.Traces))
	case p.Span < time.Second || p.Span > longestSpan:
		return nil, BadPlot.New("a plot spans a second to 50 years, not %s", p.Span)
	}
	d := document{Legend: true, Toolbar: true, Rescale: "NONE",
		Scroll: p.End.IsZero(), Start: fmt.Sprintf("-%d seconds", p.Span/time.Second), End: "now"}
	if !d.Scroll {
		d.Start, d.End = p.End.Add(-p.Span).UTC().Format(time.RFC3339Nano), p.End.UTC().Format(time.RFC3339Nano)
	}
	for i, trace := range p.Traces {
		name, err := phoebusName(trace, system)
		if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(d.Axes, func(a axis) bool { return a.UseName && a.Name == trace.Units })
		if at < 0 {
			at = len(d.Axes)
			d.Axes = append(d.Axes, axis{Name: trace.Units, UseName: trace.Units != "", TraceNames: trace.Units == "", Autoscale: true})
		}
		colour := colours[i%len(colours)]
		item := pv{Label: trace.Channel, Name: name, Axis: at, Red: uint8(colour >> 16), Green: uint8(colour >> 8), Blue: uint8(colour)}
		if !strings.HasPrefix(name, "tga://") {
			item.Archive = archiveAt(p.Archiver)
		}
		d.PVs = append(d.PVs, item)
	}
	body, err := xml.MarshalIndent(d, "", "  ")
	return slices.Concat([]byte(xml.Header), body, []byte("\n")), err
}

func hasMacro(text string) bool { return strings.Contains(text, "$(") || strings.Contains(text, "${") }

// phoebusName spells a channel so that Phoebus takes it for that channel, and for no
// formula, macro or other kind of source.
func phoebusName(t Trace, system string) (string, error) {
	address, err := channel.Parse(t.Channel, system)
	switch {
	case err != nil:
		return "", err
	case hasMacro(t.Channel) || hasMacro(t.Units) || strings.HasPrefix(address.Name, "=") || strings.Contains(address.Name, "://"):
		return "", BadPlot.New("Phoebus would take %q, or its units, for a macro, a formula or an address", t.Channel)
	case address.System() == "epics" && address.Name == t.Channel:
		return t.Channel, nil
	case address.System() == "epics":
		return address.Scheme + "://" + address.Name, nil
	case address.Scheme == "tango" && strings.Count(address.Name, "/") == 3 && !strings.ContainsAny(address.Name, ":#("):
		return "tga://" + address.Name, nil
	case address.Scheme == "tango":
		return "", BadPlot.New("Phoebus needs %s as domain/family/member/attribute", t.Channel)
	}
	return "", BadPlot.New("Phoebus cannot reach %s, which is a %s:// channel", t.Channel, address.Scheme)
}

// InPhoebus reports whether the workspace has a Phoebus, and it can reach all of these channels.
func InPhoebus(c *config.Config, names []string) bool {
	return len(c.Phoebus.Command) > 0 && !slices.ContainsFunc(names, func(name string) bool {
		_, err := phoebusName(Trace{Channel: name}, c.Control.System)
		return err != nil
	})
}

// PlotArguments is the argument list that opens what Plot.File gave. Phoebus knows it by the .plt that ends path.
func PlotArguments(c *config.Config, path string) ([]string, error) {
	if len(c.Phoebus.Command) == 0 {
		return nil, NoPhoebus.New("a Data Browser plot needs Phoebus, and none is configured")
	}
	return phoebus(c.Phoebus, absolute(c, path), false, nil), nil
}

// Between is the span and the end of a plot from one time to another. One that reaches the present follows it.
func Between(from, to, now time.Time) (span time.Duration, end time.Time) {
	if now.Sub(to) > 5*time.Second {
		end = to
	}
	return to.Sub(from).Round(time.Second), end
}
