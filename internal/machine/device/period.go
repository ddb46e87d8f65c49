package device

import (
	"context"
	"fmt"
	"strings"
	"time"

	"tandem/internal/machine/channel"
)

// Periods asks how often EPICS records process, by their SCAN fields. It leaves out whatever is not periodic or does not say.
func Periods(ctx context.Context, router *channel.Router, names []string) map[string]time.Duration {
	var asked, fields []string
	for _, name := range names {
		if address, err := channel.Parse(name, router.System); err == nil && address.System() == "epics" {
			record, _, _ := strings.Cut(address.Name, ".")
			asked, fields = append(asked, name), append(fields, address.Scheme+"://"+record+".SCAN")
		}
	}
	periods := map[string]time.Duration{}
	for i, r := range router.Read(ctx, fields) {
		var amount float64
		var unit string
		if _, err := fmt.Sscanf(r.Value.Text, "%g %s", &amount, &unit); err != nil || amount <= 0 {
			continue
		}
		// These are the units that an IOC accepts in its menu of scan rates.
		switch strings.ToLower(strings.TrimSuffix(unit, "s")) {
		case "second":
		case "minute":
			amount *= 60
		case "hour":
			amount *= 3600
		case "hz", "hertz":
			amount = 1 / amount
		default:
			continue
		}
		periods[asked[i]] = time.Duration(amount * float64(time.Second))
	}
	return periods
}
