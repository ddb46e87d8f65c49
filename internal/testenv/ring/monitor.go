package ring

import (
	"bufio"
	"fmt"
	"maps"
	"sync"

	"tandem/internal/testenv"
)

// A Monitor follows channels with camonitor.
type Monitor struct {
	mu     sync.Mutex
	latest map[string]float64
	spans  map[string][2]float64 // the least and the most since the last Spans
}

// Monitor follows the channels that fit a pattern until the test ends.
func (r *Ring) Monitor(pattern string) *Monitor {
	r.t.Helper()
	args := []string{testenv.Program(r.t, "camonitor"), "-w", "30", "-t", "n", "-g", "15"}
	for _, c := range r.Channels(pattern) {
		args = append(args, c.Name)
	}
	m := &Monitor{latest: map[string]float64{}, spans: map[string][2]float64{}}
	command := testenv.Command(r.Env(), args...)
	output, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	go func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			m.note(lines.Text())
		}
	}()
	return m
}

func (m *Monitor) note(line string) {
	var name string
	var value float64
	if _, err := fmt.Sscan(line, &name, &value); err != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	span, seen := m.spans[name]
	if !seen {
		span = [2]float64{value, value}
	}
	m.latest[name], m.spans[name] = value, [2]float64{min(span[0], value), max(span[1], value)}
}

// Latest returns the last value of each channel that has sent one.
func (m *Monitor) Latest() map[string]float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.latest)
}

// Spans returns the least and the most of each channel's values since the last call.
func (m *Monitor) Spans() map[string][2]float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	spans := maps.Clone(m.spans)
	for name, value := range m.latest {
		m.spans[name] = [2]float64{value, value}
	}
	return spans
}
