package limits

import (
	"errors"
	"fmt"

	"tandem/internal/machine/channel"
)

// A Halt is the write that ends a channel's motion.
type Halt struct {
	Channel string        `json:"channel"`
	Value   channel.Value `json:"value,omitzero"` // none for a command that takes none
}

func (h Halt) String() string {
	if h.Value.IsZero() {
		return h.Channel
	}
	return h.Channel + " = " + quoted(h.Value)
}

func halt(plain any) (h Halt, err error) {
	pairs, _ := plain.([]setting)
	for _, pair := range pairs {
		switch pair.key {
		case "channel":
			h.Channel, err = text(pair.key, pair.value)
		case "value":
			h.Value, err = scalar(pair.key, pair.value)
		default:
			err = unknownKey(pair.key, []string{"channel", "value"})
		}
		if err != nil {
			return h, faultAt(pair.line, "%v", err)
		}
	}
	if h.Channel == "" {
		return h, errors.New(`halt must name a channel and its value, such as {channel = "STAGE:X:STOP", value = 1}`)
	}
	return h, nil
}

func expect(plain any) (map[string]channel.Value, error) {
	pairs, _ := plain.([]setting)
	if len(pairs) == 0 {
		return nil, fmt.Errorf(`expect must give the readback for each value, such as {Close = "Closed"}, not %s`, spell(plain))
	}
	shows := map[string]channel.Value{}
	for _, pair := range pairs {
		value, err := scalar("expect", pair.value)
		if err != nil {
			return nil, faultAt(pair.line, "%v", err)
		}
		shows[pair.key] = value
	}
	return shows, nil
}
