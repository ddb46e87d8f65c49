package tango

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/tango/giop"
)

// A device is one incarnation of a TANGO device, on one connection.
type device struct {
	conn      *giop.Conn
	reference giop.Reference
	charset   channel.Charset
	gone      atomic.Bool // its server has restarted or moved it
	version4  atomic.Bool // it is older than TANGO 9
	members   sync.Map    // *member by name.member
}

func (v *device) Alive() bool { return v.conn.Alive() && !v.gone.Load() }

func (v *device) call(ctx context.Context, operation string, arguments func(*giop.Encoder)) (*giop.Decoder, error) {
	result, err := v.conn.Call(ctx, v.reference.Key, operation, arguments)
	if _, moved := errors.AsType[*giop.Moved](err); moved || isException(err, "OBJECT_NOT_EXIST") {
		v.gone.Store(true)
	}
	return result, unpack(err)
}

// attributes asks for configurations. One unknown name fails them all.
func (v *device) attributes(ctx context.Context, names ...string) ([]*member, error) {
	operation, version5 := "get_attribute_config_3", !v.version4.Load()
	if version5 {
		operation = "get_attribute_config_5"
	}
	result, err := v.call(ctx, operation, func(e *giop.Encoder) { e.Texts(names) })
	if version5 && isException(err, "BAD_OPERATION") {
		v.version4.Store(true)
		return v.attributes(ctx, names...)
	}
	if err != nil {
		return nil, err
	}
	return readAttributes(result, version5, v.charset), result.Err()
}

func (v *device) known(name string) *member {
	found, _ := v.members.Load(name)
	m, _ := found.(*member)
	return m
}

// describe fills in each item's member, or its error. What is younger than age is not asked again.
func (v *device) describe(ctx context.Context, items []*item, age time.Duration) error {
	var stale []*item
	for _, it := range items {
		if it.member, it.err = v.known(it.name.member), nil; it.member != nil && time.Since(it.member.asked) < age {
			continue
		}
		if !it.name.isCommand() {
			stale = append(stale, it)
		} else if err := v.learn(ctx, it); err != nil {
			return err
		}
	}
	return v.learn(ctx, stale...)
}

// learn asks about one command, or about attributes. Its error is one that concerns the whole device.
func (v *device) learn(ctx context.Context, items ...*item) error {
	if len(items) == 0 {
		return nil
	}
	members, err := v.query(ctx, items)
	switch {
	case isFailure(err) && len(items) > 1:
		if err := v.learn(ctx, items[:len(items)/2]...); err != nil {
			return err
		}
		return v.learn(ctx, items[len(items)/2:]...)
	case isFailure(err):
		items[0].member, items[0].err = nil, err
		v.members.Delete(items[0].name.member)
		return nil
	case err != nil:
		return err
	}
	for i, it := range items {
		if len(members) != len(items) || !strings.EqualFold(members[i].name, strings.TrimSuffix(it.name.member, "()")) {
			return errAstray
		}
		it.member = members[i]
		v.members.Store(it.name.member, it.member)
	}
	return nil
}

var errAstray = fmt.Errorf("%w: it answers for other names than were asked for", giop.ErrMalformed)

func (v *device) query(ctx context.Context, items []*item) ([]*member, error) {
	command, isCommand := strings.CutSuffix(items[0].name.member, "()")
	if !isCommand {
		return v.attributes(ctx, memberNames(items)...)
	}
	result, err := v.call(ctx, "command_query", func(e *giop.Encoder) { e.Text(command) })
	if err != nil {
		return nil, err
	}
	return []*member{readCommand(result)}, result.Err()
}

func memberNames(items []*item) []string {
	names := make([]string, len(items))
	for i, it := range items {
		names[i] = it.name.member
	}
	return names
}

// read fills in the reading or the error of each described item, in one request.
func (v *device) read(ctx context.Context, items []*item) error {
	var wanted []*item
	for _, it := range items {
		switch {
		case it.err != nil:
		case it.member.info.Command:
			it.err = channel.ReadFailed.New("a command has no value to read").WithHint("Read the device's State, or one of its attributes.")
		case it.member.unreadable:
			it.err = channel.ReadFailed.New("%s", it.member.info.Obstacle)
		default:
			wanted = append(wanted, it)
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	result, err := v.call(ctx, "read_attributes_4", func(e *giop.Encoder) {
		e.Texts(memberNames(wanted))
		e.Longs(fromDevice)
		identify(e)
	})
	if err != nil {
		return err
	}
	if result.Long() != len(wanted) {
		return errAstray
	}
	for _, it := range wanted {
		s := readSample(result)
		if err := result.Err(); err != nil {
			return err
		}
		if len(s.complaints) == 0 && !strings.EqualFold(s.name, it.name.member) {
			return errAstray
		}
		if it.reading, it.err = it.member.reading(s); errors.Is(it.err, errChanged) {
			v.members.Delete(it.name.member)
		}
	}
	return nil
}
