package chat

import (
	"context"
	"os/signal"
	"strings"
	"time"

	"tandem/internal/machine/display"
	"tandem/internal/ops"
)

// Plot draws channels as they change until a key is pressed, and leaves the last picture on the screen.
func Plot(ctx context.Context, c *Console, service ops.Service, live display.Live) error {
	const chartLines = 19 // with its labels and legend
	watching, end := signal.NotifyContext(ctx, EndSignals()...)
	defer end()
	strip := display.NewStrip(live)
	room := func() int {
		_, height := size(c.log)
		return (height - len(live.Channels) - 3) / chartLines
	}
	defer func() { c.Show(strip.Blocks(time.Now(), room())...) }()
	readings, frames := service.Watch(watching, live.Channels), time.Tick(200*time.Millisecond)
	for keys := c.listen(); ; {
		select {
		case reading, open := <-readings:
			if !open {
				return nil
			}
			strip.Add(reading, time.Now())
		case <-frames:
			var parts []string
			for _, b := range strip.Blocks(time.Now(), room()) {
				parts = append(parts, renderer(c.log).Block(b))
			}
			c.Live(strings.Join(append(parts, "Any key ends the plot · Ctrl-X is the emergency stop"), "\n"))
		case key := <-keys:
			if !strings.Contains(string(key), keyStop) {
				return nil
			}
			report, err := service.Stop(ctx, "Ctrl-X at the terminal")
			if err != nil {
				return err
			}
			c.Note("THE EMERGENCY STOP IS ON.")
			return report.Err()
		}
	}
}
