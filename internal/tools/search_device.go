package tools

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/agent/condense"
	"tandem/internal/block"
	"tandem/internal/machine/catalog"
	"tandem/internal/machine/channel"
)

// SearchDevice finds channels in the catalog. Past a screenful it answers with families, so that the prompt stays small.
func SearchDevice(open func(context.Context) (*catalog.Catalog, error)) agent.Tool {
	const screenful = 30
	return agent.Define("search_device", "Find channels by words or by a pattern, or \"X nearest to NAME\". Many results come back as families, each with a pattern that lists it.",
		func(ctx context.Context, _ agent.Call, a struct {
			Query     string  `json:"query,omitempty" jsonschema:"Words such as \"horizontal corrector setpoint cell 1\", or a pattern such as SR01*:SETI."`
			Subsystem string  `json:"subsystem,omitempty"`
			Browse    *string `json:"browse,omitempty" jsonschema:"Instead of a query: list how names go on from this prefix; \"\" for the top."`
			Pattern   string
		}) (output agent.Output, err error) {
			channels, err := open(ctx)
			if err != nil {
				return agent.Output{}, err
			}
			if warning := channels.Warning(); warning != "" {
				defer func() { output.Summary += " Warning: " + warning + "." }()
			}
			text := cmp.Or(a.Query, a.Pattern)
			if text == "" && a.Subsystem == "" {
				branches := channels.Browse(*cmp.Or(a.Browse, new("")))
				summary := fmt.Sprintf("Names go on in %d ways.", len(branches))
				branches = branches[:min(len(branches), 4*screenful)]
				return agent.Output{Summary: summary, Data: branches, Blocks: []block.Block{Branches(branches)}}, nil
			}
			all, caveat := channels.Answer(catalog.Query{Text: text, Subsystem: a.Subsystem})
			if caveat != "" {
				defer func() { output.Summary += " Warning: " + caveat + "." }()
			}
			hits, related := catalog.Split(all)
			if len(hits) == 0 {
				subsystems := channels.Subsystems()
				return agent.Output{Summary: "No channel matches.", Data: map[string]any{"subsystems": subsystems[:min(len(subsystems), screenful)]}}, nil
			}
			found := map[string]any{"channels": hits}
			output = agent.Output{Summary: fmt.Sprintf("Channels found: %d.", len(hits)), Data: found}
			terse := map[string][]string{}
			output.Terse = terse
			if len(hits) <= screenful {
				for _, h := range hits {
					terse["channels"] = append(terse["channels"], hitLine(h))
				}
				output.Blocks = []block.Block{Hits(hits)}
			} else {
				families := catalog.Families(hits)
				output.Summary += fmt.Sprintf(" Families: %d.", len(families))
				families = families[:min(len(families), screenful)]
				for _, f := range families {
					terse["families"] = append(terse["families"], familyLine(f))
				}
				found = map[string]any{"families": families}
				if best := slices.IndexFunc(hits, func(h catalog.Hit) bool { return h.Score < hits[0].Score }); best > 0 && best <= screenful/3 {
					found["best"] = hits[:best]
					for _, h := range hits[:best] {
						terse["best"] = append(terse["best"], hitLine(h))
					}
				}
				if whole := wholePatterns(channels, hits); len(whole) > 0 {
					found["patterns"], terse["patterns"] = whole, whole
				}
				output.Data, output.Blocks = found, []block.Block{Families(families)}
			}
			if weaker := catalog.Families(related); len(weaker) > 0 {
				var lines []string
				for _, f := range weaker[:min(len(weaker), screenful/2)] {
					lines = append(lines, f.Pattern+" "+f.Description)
				}
				found["weaker_matches"], terse["weaker_matches"] = lines, lines
			}
			return output, nil
		}).ReadOnly()
}

// wholePatterns gives one pattern for each kind of channel that spans several families, as BPMs in arcs and in straights do.
// It offers only those that fit exactly those channels.
func wholePatterns(channels *catalog.Catalog, hits []catalog.Hit) (lines []string) {
	const most = 10
	var order []string
	kinds := map[string][]catalog.Hit{}
	for _, h := range hits {
		kind := condense.FamilyOf(h.Channel) + " " + h.Description
		if kinds[kind] == nil {
			order = append(order, kind)
		}
		kinds[kind] = append(kinds[kind], h)
	}
	for _, kind := range order {
		members := kinds[kind]
		if len(lines) == most || len(members) < 2 || len(catalog.Families(members)) < 2 {
			continue
		}
		var names []string
		for _, h := range members {
			names = append(names, h.Channel)
		}
		pattern := condense.Pattern(names)
		if matched, _ := channels.Match(pattern); len(matched) == len(names) {
			lines = append(lines, line(pattern, fmt.Sprintf("(all %d) %s", len(names), members[0].Description), members[0].Units))
		}
	}
	return lines
}

// line is an entry of the catalog in few bytes.
func line(name, description, units string) string {
	if units != "" {
		description += " [" + units + "]"
	}
	return strings.TrimSpace(name + " " + description)
}

func hitLine(h catalog.Hit) string {
	text := line(h.Channel, h.Description, h.Units)
	if h.Position != nil {
		text += " at " + channel.FormatNumber(*h.Position)
	}
	if h.Readback != "" {
		text += ", read back by " + h.Readback
	}
	return text
}

func familyLine(f catalog.Family) string {
	if f.Name != "" && f.Count > 1 {
		f.Description += " (" + catalog.FamilyScheme + f.Name + ")"
	}
	if f.Count == 1 {
		return line(f.First, f.Description, f.Units)
	}
	return line(f.Pattern, fmt.Sprintf("(%d, from %s) %s", f.Count, f.First, f.Description), f.Units)
}

// Hits lays out the channels that a search found, with their families, positions and readbacks if they have any.
func Hits(hits []catalog.Hit) block.Block {
	columns := []string{"channel", "description", "subsystem", "units"}
	hasFamily := slices.ContainsFunc(hits, func(h catalog.Hit) bool { return h.Family != "" })
	placed := slices.ContainsFunc(hits, func(h catalog.Hit) bool { return h.Position != nil })
	if hasFamily {
		columns = append(columns, "family")
	}
	if placed {
		columns = append(columns, "position")
	}
	paired := slices.ContainsFunc(hits, func(h catalog.Hit) bool { return h.Readback != "" })
	if paired {
		columns = append(columns, "readback")
	}
	rows := make([][]string, len(hits))
	for i, h := range hits {
		rows[i] = []string{h.Channel, h.Description, h.Subsystem, h.Units}
		if hasFamily {
			rows[i] = append(rows[i], h.Family)
		}
		if h.Position != nil {
			rows[i] = append(rows[i], channel.FormatNumber(*h.Position))
		} else if placed {
			rows[i] = append(rows[i], "")
		}
		if paired {
			rows[i] = append(rows[i], h.Readback)
		}
	}
	return block.OfTable("", columns, rows)
}

// Families lays out groups of channels.
func Families(families []catalog.Family) block.Block {
	rows := make([][]string, len(families))
	for i, f := range families {
		rows[i] = []string{f.Pattern, strconv.Itoa(f.Count), f.Summary, f.Description, fmt.Sprintf("%.2f", f.Score)}
	}
	return block.OfTable("", []string{"pattern", "channels", "which", "description", "fit"}, rows)
}

// Branches lays out how names go on from a prefix.
func Branches(branches []catalog.Branch) block.Block {
	rows := make([][]string, len(branches))
	for i, b := range branches {
		rows[i] = []string{b.Prefix, strconv.Itoa(b.Count), b.Description}
	}
	return block.OfTable("", []string{"starts with", "channels", "description"}, rows)
}
