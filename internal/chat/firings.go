package chat

import (
	"context"
	"slices"
	"time"

	"tandem/internal/block"
	"tandem/internal/ops"
	"tandem/internal/watch"
)

// A chat looks for firings this often in its own store, and less often through a server, which limits requests.
const (
	firingsEvery       = 100 * time.Millisecond
	firingsEveryRemote = 500 * time.Millisecond
	mostNotices        = 20 // at one time
)

// Tell shows something as soon as that disturbs nothing: above the prompt, or between the steps of a run.
// Unlike the Console's other methods, it may be called from any goroutine. It reports false if too much is waiting.
func (c *Console) Tell(blocks ...block.Block) bool {
	select {
	case c.notices <- blocks:
		return true
	default:
		return false
	}
}

// tellFirings shows each firing, and the end of each diagnosis, that comes after the event told.
func tellFirings(ctx context.Context, console *Console, service ops.Service, told int64) {
	period := firingsEvery
	if service.Here == nil {
		period = firingsEveryRemote
	}
	for tick, failing := time.Tick(period), false; ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		firings, err := ops.ListFirings.Call(ctx, service, watch.Filter{ToldAfter: told, Limit: mostNotices + 1})
		if err != nil && !failing && ctx.Err() == nil {
			console.Tell(block.OfLines("", "Firings of watches cannot be shown for now: "+err.Error()))
		}
		if failing = err != nil; len(firings) == 0 {
			continue
		}
		if blocks, latest := notices(firings, told); console.Tell(blocks...) {
			told = latest
		}
	}
}

// notices lays out firings, which come newest first, and returns the latest of their events.
func notices(firings []watch.Firing, told int64) (blocks []block.Block, latest int64) {
	if len(firings) > mostNotices {
		blocks = append(blocks, block.OfLines("", "More watches have fired than are shown here. `tandem watches firings` lists them."))
	}
	for _, f := range slices.Backward(firings) {
		if f.Seq > told {
			blocks = append(blocks, f.Notice())
		}
		blocks, latest = append(blocks, f.Findings()...), max(latest, f.Told)
	}
	return blocks, latest
}
