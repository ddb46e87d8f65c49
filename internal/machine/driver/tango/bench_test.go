package tango

import (
	"fmt"
	"strconv"
	"testing"

	"tandem/internal/machine/channel"
	"tandem/internal/testenv/tangoserver"
)

// BenchmarkBesidePyTango has PyTango do the same work as often, with its proxies already connected.
func BenchmarkBesidePyTango(b *testing.B) {
	var devices, batch, spread []string
	for i := range 20 {
		devices = append(devices, fmt.Sprint("lab/test/", i))
	}
	s := tangoserver.Start(b, nil, devices...)
	attributes := []string{"double_scalar", "float_scalar", "long_scalar", "long64_scalar", "short_scalar",
		"ushort_scalar", "ulong_scalar", "boolean_scalar", "string_scalar", "ampli"}
	for _, attribute := range attributes {
		batch = append(batch, s.Name(attribute))
		for _, device := range devices {
			spread = append(spread, s.Name(device+"/"+attribute))
		}
	}
	s.Python(`globals().update(proxies=[tango.DeviceProxy(f"{args[0]}/{d}#dbase=no") for d in args[1]])`, s.Address(), devices)
	s.Python(`[(p.set_source(tango.DevSource.DEV), p.ping()) for p in proxies]`)
	r := newRig(b, s.Getenv)
	read := func(names ...string) func() error {
		return func() error {
			for _, reading := range r.Read(r.ctx, names) {
				if reading.Err != nil {
					return reading.Err
				}
			}
			return nil
		}
	}
	r.info(batch[0])
	for _, c := range []struct {
		name   string
		ours   func() error
		theirs string
	}{
		{"Read1", read(batch[0]), `proxies[0].read_attribute("double_scalar")`},
		{"Read10", read(batch...), `proxies[0].read_attributes(args[1])`},
		{"Read200On20Devices", read(spread...), `[p.read_attributes(args[1]) for p in proxies]`},
		{"ReadSpectrum", read(s.Name("double_spectrum_ro")), `proxies[0].read_attribute("double_spectrum_ro")`},
		{"Write", func() error { return r.put(batch[0], channel.Number(1)) }, `proxies[0].write_attribute(config, 1.0)`},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if err := c.ours(); err != nil {
					b.Fatal(err)
				}
			}
			// Given a name instead of a configuration, PyTango would ask for one before every write.
			seconds, err := strconv.ParseFloat(s.Python(`[__import__("timeit").timeit(lambda: `+c.theirs+
				`, number=args[0]) for config in [device.get_attribute_config("double_scalar")]][0]`, b.N, attributes), 64)
			if err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(seconds*1e9/float64(b.N), "pytango-ns/op")
			b.ReportMetric(b.Elapsed().Seconds()/seconds, "ratio")
		})
	}
}
