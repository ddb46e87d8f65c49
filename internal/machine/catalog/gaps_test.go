package catalog

import (
	"context"
	"errors"
	"testing"
)

func TestAPatternThatASilentDeviceMightFitIsRefusedAlsoFromTheCache(t *testing.T) {
	list := func(context.Context, string) ([]Entry, error) {
		return []Entry{{Channel: "tango://sr/ps/1/current"}}, Incomplete.New("%w", Silent{"SR/ps/2"})
	}
	options := Options{Dir: t.TempDir(), CacheDir: t.TempDir(), Sources: []string{"tango://"},
		Lists: map[string]func(context.Context, string) ([]Entry, error){"tango": list}}
	for range 2 {
		c, err := Open(t.Context(), options)
		if err != nil {
			t.Fatal(err)
		}
		for pattern, refused := range map[string]bool{"sr/PS/*/current": true, "*": true, "sr/ps/2/*": true, "db:10000/sr/*": true,
			"sr/ps/1/*": false, "sr/ps/20/*": false, "sr/vac/*": false} {
			if err := c.Covers(pattern); errors.Is(err, Incomplete) != refused {
				t.Errorf("%s gave %v", pattern, err)
			}
		}
		_ = c.Close()
		options.Lists["tango"] = nil
	}
}
