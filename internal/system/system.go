// Package system reports on the host that Tandem runs on. It only reads, and never shows a
// process's arguments or environment, which may hold secrets.
package system

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/disk"
	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/load"
	"github.com/shirou/gopsutil/v4/mem"
	"github.com/shirou/gopsutil/v4/net"
	"github.com/shirou/gopsutil/v4/process"

	"tandem/internal/fault"
)

// Topics are the parts of a report.
var Topics = []string{"cpu", "memory", "disk", "processes", "network", "uptime", "health"}

const (
	sampleFor     = 200 * time.Millisecond // over which the use of CPUs is measured
	mostProcesses = 10
)

// A Report holds the topics that were asked for.
type Report struct {
	Host      string            `json:"host"`
	CPU       *CPU              `json:"cpu,omitempty"`
	Memory    *Memory           `json:"memory,omitempty"`
	Disks     []Disk            `json:"disks,omitempty"` // the workspace's comes first
	Processes []Process         `json:"processes,omitempty"`
	Network   []Interface       `json:"network,omitempty"`
	Uptime    uint64            `json:"uptime_seconds,omitempty"` // the host's
	Health    *Health           `json:"health,omitempty"`
	Unknown   map[string]string `json:"unknown,omitempty"` // why a topic could not be read
}

// CPU is the use of all cores together.
type CPU struct {
	Cores   int        `json:"cores"`
	Percent float64    `json:"percent"`
	Load    [3]float64 `json:"load"` // over 1, 5 and 15 minutes
}

// Memory is in bytes.
type Memory struct {
	Total     uint64 `json:"total"`
	Available uint64 `json:"available"`
	SwapUsed  uint64 `json:"swap_used"`
}

// A Disk is one file system, in bytes.
type Disk struct {
	Path    string  `json:"path"`
	Type    string  `json:"type"`
	Total   uint64  `json:"total"`
	Free    uint64  `json:"free"`
	Percent float64 `json:"percent"`
}

// A Process is one of the busiest, or of the largest.
type Process struct {
	PID     int32   `json:"pid"`
	Name    string  `json:"name"`
	Percent float64 `json:"cpu_percent"` // of one core
	Memory  uint64  `json:"memory"`      // resident bytes
}

// An Interface is one network device.
type Interface struct {
	Name      string   `json:"name"`
	Up        bool     `json:"up"`
	Addresses []string `json:"addresses"`
	Received  uint64   `json:"received"`
	Sent      uint64   `json:"sent"`
	Errors    uint64   `json:"errors"`
}

// Health is Tandem's own: this process's and its workspace's.
type Health struct {
	PID              int     `json:"pid"`
	Memory           uint64  `json:"memory"`
	Goroutines       int     `json:"goroutines"`
	Store            string  `json:"store"`
	StoreSeconds     float64 `json:"store_seconds"` // that it took to answer
	Stopped          bool    `json:"stopped"`
	OpenRuns         int     `json:"open_runs"`
	PendingApprovals int     `json:"pending_approvals"`
	Errors           int     `json:"errors_last_hour"`
}

// Read reports on some topics, or with none on all. dir is the workspace, and health fills in what its store knows.
func Read(ctx context.Context, dir string, topics []string, health func(context.Context, *Health) error) (Report, error) {
	r := Report{Unknown: map[string]string{}}
	r.Host, _ = os.Hostname() // a host needs no name
	if len(topics) == 0 {
		topics = Topics
	}
	for _, topic := range topics {
		var err error
		switch topic = strings.ToLower(topic); topic {
		case "cpu":
			r.CPU, err = readCPU(ctx)
		case "memory":
			r.Memory, err = readMemory(ctx)
		case "disk":
			r.Disks, err = readDisks(ctx, dir)
		case "processes":
			r.Processes, err = readProcesses(ctx)
		case "network":
			r.Network, err = readNetwork(ctx)
		case "uptime":
			r.Uptime, err = host.UptimeWithContext(ctx)
		case "health":
			own := &Health{PID: os.Getpid(), Goroutines: runtime.NumGoroutine(), Memory: resident(ctx, &process.Process{Pid: int32(os.Getpid())})}
			if err = health(ctx, own); err == nil {
				r.Health = own
			}
		default:
			return r, fault.Usage.New("there is no topic %.100q%s", topic, fault.DidYouMean(topic, Topics)).WithHint("The topics are %s.", strings.Join(Topics, ", "))
		}
		if err != nil {
			r.Unknown[topic] = err.Error()
		}
	}
	return r, ctx.Err()
}

func readCPU(ctx context.Context) (*CPU, error) {
	percent, err := cpu.PercentWithContext(ctx, sampleFor, false)
	if err != nil {
		return nil, err
	}
	average, err := load.AvgWithContext(ctx)
	if err != nil {
		return nil, err
	}
	return &CPU{runtime.NumCPU(), append(percent, 0)[0], [3]float64{average.Load1, average.Load5, average.Load15}}, nil
}

func readMemory(ctx context.Context) (*Memory, error) {
	m, err := mem.VirtualMemoryWithContext(ctx)
	if err != nil {
		return nil, err
	}
	swap, err := mem.SwapMemoryWithContext(ctx)
	if err != nil {
		return nil, err
	}
	return &Memory{m.Total, m.Available, swap.Used}, nil
}

// DiskOf is the file system that holds a path.
func DiskOf(ctx context.Context, path string) (Disk, error) {
	usage, err := disk.UsageWithContext(ctx, path)
	if err != nil {
		return Disk{}, err
	}
	return Disk{path, usage.Fstype, usage.Total, usage.Free, usage.UsedPercent}, nil
}

// readDisks lists each local device once. Other mounts are left out, since asking a lost file server never returns.
func readDisks(ctx context.Context, dir string) ([]Disk, error) {
	own, err := DiskOf(ctx, dir)
	if err != nil {
		return nil, err
	}
	mounts, err := disk.PartitionsWithContext(ctx, false)
	all, seen := []Disk{own}, map[string]bool{}
	for _, mount := range mounts {
		if seen[mount.Device] || slices.Contains(mount.Opts, "ro") {
			continue
		}
		if d, err := DiskOf(ctx, mount.Mountpoint); err == nil && d.Total > 0 {
			all, seen[mount.Device] = append(all, d), true
		}
	}
	return all, err
}

func resident(ctx context.Context, p *process.Process) uint64 {
	if info, err := p.MemoryInfoWithContext(ctx); err == nil {
		return info.RSS
	}
	return 0
}

// readProcesses gives the busiest first, and fills the list up with the largest.
func readProcesses(ctx context.Context) ([]Process, error) {
	running, err := process.ProcessesWithContext(ctx)
	if err != nil {
		return nil, err
	}
	for _, p := range running {
		_, _ = p.PercentWithContext(ctx, 0) // it sets the mark that the next call measures from
	}
	time.Sleep(sampleFor)
	var all []Process
	for _, p := range running {
		percent, gone := p.PercentWithContext(ctx, 0)
		if name, unnamed := p.NameWithContext(ctx); gone == nil && unnamed == nil {
			all = append(all, Process{p.Pid, name, percent, resident(ctx, p)})
		}
	}
	slices.SortFunc(all, func(a, b Process) int { return cmp.Compare(b.Percent, a.Percent) })
	slices.SortFunc(all[min(len(all), mostProcesses/2):], func(a, b Process) int { return cmp.Compare(b.Memory, a.Memory) })
	return all[:min(len(all), mostProcesses)], nil
}

func readNetwork(ctx context.Context) (all []Interface, err error) {
	devices, err := net.InterfacesWithContext(ctx)
	counters, counted := net.IOCountersWithContext(ctx, true)
	for _, device := range devices {
		i := Interface{Name: device.Name, Up: slices.Contains(device.Flags, "up"), Addresses: []string{}}
		for _, address := range device.Addrs {
			i.Addresses = append(i.Addresses, address.Addr)
		}
		for _, c := range counters {
			if c.Name == device.Name {
				i.Received, i.Sent, i.Errors = c.BytesRecv, c.BytesSent, c.Errin+c.Errout
			}
		}
		all = append(all, i)
	}
	return all, cmp.Or(err, counted)
}
