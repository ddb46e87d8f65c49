package envelope

import (
	"encoding/json"
	"time"

	"tandem/internal/config"
	"tandem/internal/machine/channel"
)

// Seconds is a time. It may also be written as text, such as "500ms".
type Seconds float64

// UnmarshalJSON implements json.Unmarshaler.
func (s *Seconds) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*float64)(s))
	}
	d, err := config.ParseDuration(text)
	*s = Seconds(d.Seconds())
	return err
}

// Duration stops at a century, since an overflow would turn a very slow rate into no wait at all.
func (s Seconds) Duration() time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(float64(s), century) * float64(time.Second))
}

func (s Seconds) String() string {
	if s < 60 {
		return channel.FormatNumber(channel.Significant(float64(s), 3)) + " s"
	}
	return s.Duration().Round(time.Second).String()
}
