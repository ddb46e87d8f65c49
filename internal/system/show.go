package system

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"tandem/internal/block"
)

// Sentences says the main thing about each topic.
func (r Report) Sentences() (said []string) {
	say := func(format string, args ...any) { said = append(said, fmt.Sprintf(format, args...)) }
	if c := r.CPU; c != nil {
		say("The %d cores are %.0f%% busy; the load is %.2f, %.2f and %.2f over 1, 5 and 15 minutes.", c.Cores, c.Percent, c.Load[0], c.Load[1], c.Load[2])
	}
	if m := r.Memory; m != nil {
		say("%s of %s of memory is available, and %s of swap is in use.", humanize.IBytes(m.Available), humanize.IBytes(m.Total), humanize.IBytes(m.SwapUsed))
	}
	if len(r.Disks) > 0 {
		say("The workspace's disk is %.0f%% full, with %s free.", r.Disks[0].Percent, humanize.IBytes(r.Disks[0].Free))
	}
	if len(r.Processes) > 0 {
		say("The busiest process is %d, with %.0f%% of a core.", r.Processes[0].PID, r.Processes[0].Percent)
	}
	if len(r.Network) > 0 {
		up := 0
		for _, i := range r.Network {
			if i.Up {
				up++
			}
		}
		say("Network interfaces that are up: %d of %d.", up, len(r.Network))
	}
	if minutes := r.Uptime / 60; r.Uptime > 0 {
		say("The host has been up for %d d %d h %d min.", minutes/(24*60), minutes/60%24, minutes%60)
	}
	if h := r.Health; h != nil {
		say("Tandem uses %s, and %s answered in %.0f ms. Open runs: %d. Pending approvals: %d. Errors in the last hour: %d.",
			humanize.IBytes(h.Memory), h.Store, h.StoreSeconds*1000, h.OpenRuns, h.PendingApprovals, h.Errors)
		if h.Stopped {
			say("The emergency stop is on.")
		}
	}
	for _, topic := range Topics {
		if why := r.Unknown[topic]; why != "" {
			say("Not known, %s: %s.", topic, why)
		}
	}
	return said
}

// Tables lays out the topics that are lists.
func (r Report) Tables() (tables []block.Block) {
	var disks, processes, network [][]string
	for _, d := range r.Disks {
		disks = append(disks, []string{d.Path, d.Type, humanize.IBytes(d.Total), humanize.IBytes(d.Free), fmt.Sprintf("%.0f%%", d.Percent)})
	}
	for _, p := range r.Processes {
		processes = append(processes, []string{fmt.Sprint(p.PID), p.Name, fmt.Sprintf("%.0f%%", p.Percent), humanize.IBytes(p.Memory)})
	}
	for _, i := range r.Network {
		state := map[bool]string{true: "up", false: "down"}[i.Up]
		network = append(network, []string{i.Name, state, strings.Join(i.Addresses, " "), humanize.IBytes(i.Received), humanize.IBytes(i.Sent), fmt.Sprint(i.Errors)})
	}
	for _, table := range []block.Block{
		block.OfTable("Disks", []string{"path", "type", "size", "free", "full"}, disks),
		block.OfTable("The busiest and the largest processes", []string{"pid", "name", "cpu", "memory"}, processes),
		block.OfTable("Network", []string{"interface", "state", "addresses", "received", "sent", "errors"}, network),
	} {
		if len(table.Table.Rows) > 0 {
			tables = append(tables, table)
		}
	}
	return tables
}
