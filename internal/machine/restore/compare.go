package restore

import (
	"cmp"
	"context"
	"fmt"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/snapshot"
)

// Comparing asks how a snapshot differs from another, or from the machine.
type Comparing struct {
	File string `json:"file" query:"file" required:"true" doc:"A path within the workspace."`
	With string `json:"with,omitempty" query:"with" doc:"Another; by default the machine as it is now."`
}

// A Comparison lists what is not known to be the same. Each difference's now is that of the other snapshot, if there is one.
type Comparison struct {
	Comparing
	Digest      string                `json:"digest,omitempty" doc:"Of the file as it was compared. A restore that is given it refuses any other."`
	Channels    int                   `json:"channels"`
	Differences []snapshot.Difference `json:"differences"`
}

// Compare holds one of the workspace's snapshots against the machine, or against another.
func (sh Shelf) Compare(ctx context.Context, asked Comparing) (Comparison, error) {
	first, err := sh.load(asked.File)
	c := Comparison{Comparing: asked, Digest: first.Digest, Channels: len(first.Entries)}
	if err != nil {
		return c, err
	}
	if asked.With == "" {
		c.Differences, err = Differences(ctx, sh.Machine, first)
		return c, err
	}
	second, err := sh.load(asked.With)
	if err != nil {
		return c, err
	}
	return Between(ctx, sh.Machine, asked, first, second)
}

// Between compares two snapshots, which asked names. Only a channel's server knows its type, so one that does not answer is compared as text.
func Between(ctx context.Context, m Machine, asked Comparing, first, second snapshot.Snapshot) (Comparison, error) {
	c := Comparison{Comparing: asked, Digest: first.Digest}
	names := channel.Distinct(append(first.Channels(), second.Channels()...))
	infos, err := describe(ctx, m, names)
	if err != nil {
		return c, err
	}
	c.Channels, c.Differences = len(names), []snapshot.Difference{}
	before, after := lastEntries(first), lastEntries(second)
	for _, name := range names {
		info := infos[name]
		d := snapshot.Difference{Channel: name, Saved: valueOf(before[name], info), Now: valueOf(after[name], info), Units: info.Units}
		switch {
		case d.Saved.IsZero():
			d.Err = snapshot.BadValue.New("%s has no value of it", c.File)
		case d.Now.IsZero():
			d.Err = snapshot.BadValue.New("%s has no value of it", c.With)
		case isAsSaved(before[name], d.Now, info) || isAsSaved(after[name], d.Saved, info) || d.Saved.Equal(d.Now):
			continue
		}
		c.Differences = append(c.Differences, d)
	}
	return c, nil
}

func lastEntries(s snapshot.Snapshot) map[string]snapshot.Entry {
	entries := map[string]snapshot.Entry{}
	for _, e := range s.Entries {
		entries[e.Channel] = e
	}
	return entries
}

func valueOf(e snapshot.Entry, info channel.Info) channel.Value {
	if e.Disconnected {
		return channel.Value{}
	}
	if value, err := e.Value(info); err == nil && info.Err == nil {
		return value
	}
	return e.Saved
}

// isAsSaved allows for the digits that the entry's format drops.
func isAsSaved(e snapshot.Entry, value channel.Value, info channel.Info) bool {
	one := snapshot.Snapshot{Entries: []snapshot.Entry{e}}
	return len(one.Diff([]channel.Reading{{Value: value}}, []channel.Info{info})) == 0
}

// Summary counts what differs, and what cannot be compared.
func (c Comparison) Summary() string {
	unknown := 0
	for _, d := range c.Differences {
		if d.Err != nil || d.Saved.IsZero() {
			unknown++
		}
	}
	text := fmt.Sprintf("%d of %d channels differ between %s and %s.", len(c.Differences)-unknown, c.Channels, c.File, cmp.Or(c.With, "the machine"))
	if unknown > 0 {
		text += fmt.Sprintf(" %d cannot be compared.", unknown)
	}
	return text
}

// Blocks lays the comparison out.
func (c Comparison) Blocks() []block.Block {
	summary := block.OfLines("", c.Summary())
	if len(c.Differences) == 0 {
		return []block.Block{summary}
	}
	var rows [][]string
	for _, d := range c.Differences {
		note := d.Obstacle
		if d.Err != nil {
			note = d.Err.Message
		}
		rows = append(rows, []string{d.Channel, d.Saved.String(), d.Now.String(), d.Units, note})
	}
	return []block.Block{block.OfTable("", []string{"channel", c.File, cmp.Or(c.With, "now"), "units", "note"}, rows), summary}
}
