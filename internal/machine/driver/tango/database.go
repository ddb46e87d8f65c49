package tango

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/tango/giop"
)

// databaseAddresses lists the servers of the database at host, or of TANGO_HOST for "".
func (d *driver) databaseAddresses(host string) ([]string, error) {
	const hint = "Set TANGO_HOST to the database's host:port, or put host:port/ in front of the name."
	if host == "" && d.tangoHost == "" {
		return nil, channel.Unreachable.New("TANGO_HOST is not set").WithHint(hint)
	}
	addresses := strings.Split(cmp.Or(host, d.tangoHost), ",")
	for i := range addresses {
		if addresses[i] = strings.TrimSpace(addresses[i]); !isHost(addresses[i]) {
			return nil, channel.Unreachable.New("TANGO_HOST is %q, which is not host:port or a list of them", d.tangoHost).WithHint(hint)
		}
	}
	return addresses, nil
}

// lookUp runs one of the database's queries, and returns the texts of its result with
// the numbers, if any, that come before them.
func (d *driver) lookUp(ctx context.Context, host, query, argument string) (numbers []int, texts []string, err error) {
	addresses, err := d.databaseAddresses(host)
	if err != nil {
		return nil, nil, err
	}
	open := func() (*device, error) {
		v, _, err := d.bind(ctx, giop.Reference{Addresses: addresses, Key: "database"})
		return v, err
	}
	err = with(func() (*device, error) { return d.databases.get(ctx, host, open) }, func(v *device) error {
		result, err := v.call(ctx, "command_inout_4", func(e *giop.Encoder) {
			(&member{name: query}).writeCommand(e, channel.Text(argument))
		})
		if err != nil {
			if errors.Is(err, context.DeadlineExceeded) {
				v.gone.Store(true) // so that the next query tries the other servers
			}
			return err
		}
		numbers, texts = readAnswer(result)
		return result.Err()
	})
	switch at := strings.Join(addresses, ","); {
	case isException(err, "OBJECT_NOT_EXIST"):
		err = channel.Unreachable.New("%s is not a TANGO database", at).WithHint(`If it is the device's own server, end the name with "#dbase=no".`)
	case err != nil && !isFailure(err):
		err = channel.Unreachable.New("the TANGO database at %s did not answer: %w", at, err)
	}
	return numbers, texts, err
}

// readAnswer reads an any that holds a string, a DevVarStringArray or a DevVarLongStringArray.
func readAnswer(d *giop.Decoder) (numbers []int, texts []string) {
	switch d.Long() {
	case kindString:
		d.Long() // its bound
		return nil, []string{d.Text()}
	case kindAlias:
		d.Octets()
	case kindStruct:
		d.Octets()
		for range d.Count(4) {
			numbers = append(numbers, d.Long())
		}
	default:
		d.Fail("the database's answer has an unknown type")
	}
	return numbers, d.Texts()
}

var errNotRunning = errors.New("its server is not running")

// locate asks the database where a device is now.
func (d *driver) locate(ctx context.Context, p place) (giop.Reference, error) {
	numbers, texts, err := d.lookUp(ctx, p.host, "DbImportDevice", p.device)
	switch {
	case err != nil:
		return giop.Reference{}, err
	case len(numbers) < 1 || len(texts) < 4:
		return giop.Reference{}, fmt.Errorf("%w: the database's entry is incomplete", giop.ErrMalformed)
	case numbers[0] != 1:
		return giop.Reference{}, fmt.Errorf("%w (%q)", errNotRunning, texts[3])
	}
	return giop.ParseIOR(texts[1])
}

// lookUpName runs a query for one name. With no match, databases differ: some answer
// with nothing and some with an error. Both are "" here.
func (d *driver) lookUpName(ctx context.Context, host, query, argument string) (string, error) {
	_, texts, err := d.lookUp(ctx, host, query, argument)
	if f, _ := errors.AsType[failure](err); len(f) > 0 {
		// DB_SQLError is also what a broken database says, and that must not pass for "no alias".
		said := strings.ToLower(f[0].description)
		none := strings.HasPrefix(said, "no ") && strings.Contains(said, " found ")
		null := strings.HasPrefix(said, "typeerror: can't translate python object") // pytango-db, on a device without an alias
		if none || null || because(err, "DB_DeviceNotDefined", "DB_AliasNotDefined") {
			return "", nil
		}
	}
	if err != nil || len(texts) == 0 {
		return "", err
	}
	return strings.ToLower(texts[0]), nil
}
