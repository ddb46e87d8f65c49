package limits_test

import (
	"errors"
	"testing"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/limits"
)

func TestOnlyATableForCommandsPermitsOne(t *testing.T) {
	const open, ranged = "\nwritable = true\n", "\nmin = -5\nmax = 5\n"
	for _, c := range []struct {
		tables, name string
		value        channel.Value
		want         error
	}{
		{`["sr/ps/1/*"]` + open, "sr/ps/1/Init()", channel.Value{}, limits.NotListed},
		{`["*"]` + open, "box:1/sr/ps/1/Init()#dbase=no", channel.Value{}, limits.NotListed},
		{`["sr/ps/1/On??"]` + open, "sr/ps/1/On()", channel.Value{}, limits.NotListed},
		{`["sr/ps/1/*"]` + ranged, "sr/ps/1/Ramp()", channel.Number(1), limits.NotListed},
		{`["sr/ps/1/*"]` + ranged + `["sr/ps/1/Ramp()"]` + open, "sr/ps/1/Ramp()", channel.Number(1), limits.Incomplete},
		{`["sr/ps/1/*"]` + open + `["sr/ps/1/Ramp()"]` + ranged, "sr/ps/1/Ramp()", channel.Value{}, limits.Incomplete},
		{`["sr/ps/1/*"]` + "\nwritable = false\n" + `["sr/ps/*/On()"]` + open, "sr/ps/1/On()", channel.Value{}, limits.NotWritable},
		{`["sr/ps/1/*"]` + ranged + `["sr/ps/*/On()"]` + open, "SR/PS/1/on()", channel.Value{}, nil},
		{`["sr/ps/*/Ramp()"]` + ranged, "box:1/sr/ps/1/Ramp()#dbase=no", channel.Number(1), nil},
		{`["sr/ps/1/*"]` + ranged, "sr/ps/1/Current", channel.Number(1), nil},
	} {
		set, err := limits.Parse(c.tables, "tango")
		if err != nil {
			t.Fatal(err)
		}
		rule, err := set.Rule("tango", c.name)
		if err == nil {
			err = rule.Check(c.name, c.value)
		}
		if !errors.Is(err, c.want) {
			t.Errorf("%s under\n%sgives %v, not %v", c.name, c.tables, err, c.want)
		}
	}
}
