package catalog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// mostConsidered bounds the hits that a guess at what matters looks through.
const mostConsidered = 20_000

// vitalSigns are what a shift looks at first: the words to search for, what a hit must then say, and how many to take.
var vitalSigns = []struct {
	words, fits string
	most        int
}{
	{"beam current", `beam current|dcct`, 1},
	{"lifetime", `life ?time`, 1},
	{"tune", `\btunes?\b`, 2},
	{"emittance", `emit`, 2},
	{"orbit rms", `orbit.*\brms\b`, 2},
	{"beam energy", `(beam|photon) energy`, 1},
	{"shutter status", `shutter`, 1},
}

// IsSetting goes by the entry's role or, with none, by its name and its description.
func (e Entry) IsSetting() bool { return e.Role == Setting || e.Role == "" && e.seemsSetting() }

// words is an entry's name, family and description, in lower case and apart.
func (e Entry) words() string {
	return strings.ToLower(strings.Join(split(e.Channel), " ") + " " + e.Family + " " + e.Description)
}

// readings are the hits of a search that are no settings.
func (c *Catalog) readings(text string) []Hit {
	return slices.DeleteFunc(c.Search(Query{Text: text, Limit: mostConsidered}), func(h Hit) bool { return h.IsSetting() })
}

// Highlights guesses at most so many readings that matter: a beam's vital signs or, where there are few, one reading of each family.
func (c *Catalog) Highlights(most int) (names []string) {
	for _, sign := range vitalSigns {
		fits, taken := regexp.MustCompile(sign.fits), 0
		for _, hit := range c.readings(sign.words) {
			if taken < sign.most && fits.MatchString(hit.words()) && !slices.Contains(names, hit.Channel) {
				names, taken = append(names, hit.Channel), taken+1
			}
		}
	}
	if len(names) < most/2 {
		families := Families(c.readings(""))
		slices.SortStableFunc(families, func(a, b Family) int { return cmp.Compare(a.Count, b.Count) }) // what is unique says more
		for _, family := range families {
			if len(names) < most && !slices.Contains(names, family.First) {
				names = append(names, family.First)
			}
		}
	}
	return names[:min(most, len(names))]
}

// Orbit guesses the beam's position monitors in one plane, which is "x" or "y". It gives none if it finds fewer than four.
func (c *Catalog) Orbit(plane string) []string {
	const fewest = 4
	type signal struct{ area, ending string }
	groups := map[signal][]Hit{}
	var signals []signal
	for _, hit := range c.readings("bpm") {
		ending := hit.Channel[strings.LastIndexAny(hit.Channel, "0123456789")+1:]
		if !hit.readsPosition(ending, plane) {
			continue
		}
		s := signal{areaOf(hit.Channel), ending}
		if groups[s] == nil {
			signals = append(signals, s)
		}
		groups[s] = append(groups[s], hit)
	}
	if len(signals) == 0 {
		return nil
	}
	// The largest machine is the ring. Of its monitors' signals, the plainest is the position, and the others are about it.
	best := groups[slices.MinFunc(signals, func(a, b signal) int {
		return cmp.Or(cmp.Compare(len(groups[b]), len(groups[a])), cmp.Compare(len(a.ending), len(b.ending)))
	})]
	if len(best) < fewest {
		return nil
	}
	var names []string
	for _, hit := range best {
		names = append(names, hit.Channel)
	}
	slices.SortFunc(names, compareNaturally)
	return names
}

// readsPosition reports whether an entry, whose name has that ending after its last number, is a monitor's position in a plane.
func (e Entry) readsPosition(ending, plane string) bool {
	words := e.words()
	isMonitor := strings.Contains(words, "bpm") || strings.Contains(words, "beam position")
	isLength := slices.Contains([]string{"", "m", "mm", "um", "µm", "μm", "nm"}, strings.ToLower(e.Units))
	isAboutIt := slices.ContainsFunc([]string{"offset", "gain", "golden", "reference", "enable", "disable", "interlock", "limit"},
		func(word string) bool { return strings.Contains(words, word) })
	side := map[string]string{"x": "horizontal", "y": "vertical"}[plane]
	inPlane := strings.Contains(words, side) || slices.ContainsFunc(split(ending), func(part string) bool { return strings.EqualFold(part, plane) })
	return isMonitor && isLength && inPlane && !isAboutIt
}
