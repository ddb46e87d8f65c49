package giop

import (
	"encoding/hex"
	"fmt"
	"net"
	"strconv"
	"strings"
)

// A Reference says where an object lives.
type Reference struct {
	Addresses []string // host:port, each a way to the same server; never empty
	Key       string
}

// ParseIOR reads a reference in its "IOR:" form.
func ParseIOR(text string) (Reference, error) {
	digits, ok := strings.CutPrefix(text, "IOR:")
	data, err := hex.DecodeString(digits)
	if !ok || err != nil {
		return Reference{}, fmt.Errorf("%w: %.20q is not an object reference", ErrMalformed, text)
	}
	d := encapsulated(data)
	return readReference(d), d.Err()
}

func readReference(d *Decoder) (r Reference) {
	const internetProfile, alternateAddress = 0, 3
	address := func(d *Decoder) string { return net.JoinHostPort(d.Text(), strconv.Itoa(int(d.Uint(2)))) }
	d.SkipTexts(1) // the type
	for range d.Count(8) {
		tag, profile := d.Long(), encapsulated(d.Octets())
		if tag != internetProfile || r.Addresses != nil {
			continue
		}
		profile.Uint(1)
		minor := profile.Uint(1)
		r.Addresses, r.Key = []string{address(profile)}, string(profile.Octets())
		if minor > 0 {
			for range profile.Count(8) {
				tag, component := profile.Long(), encapsulated(profile.Octets())
				if tag != alternateAddress {
					continue
				}
				if other := address(component); component.Err() == nil {
					r.Addresses = append(r.Addresses, other)
				}
			}
		}
		if profile.Err() != nil {
			d.Fail("an object reference is cut short")
		}
	}
	if r.Addresses == nil {
		d.Fail("an object reference has no TCP address")
	}
	return r
}
