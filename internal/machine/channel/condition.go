package channel

import (
	"errors"
	"fmt"
	"strings"
)

// A Condition is a statement about one channel, such as "beam current above 10 mA".
type Condition struct {
	Channel string   `json:"channel"`
	Above   *float64 `json:"above,omitempty"`
	Below   *float64 `json:"below,omitempty"`
	Equals  Value    `json:"equals,omitzero"`
}

// Validate reports a condition that says nothing or can never hold.
func (c Condition) Validate() error {
	bounded := c.Above != nil || c.Below != nil
	switch {
	case c.Channel == "":
		return errors.New(`a condition needs a "channel"`)
	case bounded == !c.Equals.IsZero():
		return fmt.Errorf(`the condition on %s needs either "equals", or "above" and/or "below"`, c.Channel)
	case c.Above != nil && !Finite(*c.Above), c.Below != nil && !Finite(*c.Below):
		return fmt.Errorf("the condition on %s has a bound that is not a finite number", c.Channel)
	case c.Above != nil && c.Below != nil && *c.Above >= *c.Below:
		return fmt.Errorf("the condition %s can never hold", c)
	}
	return nil
}

// Holds reports whether the reading meets the condition. One that failed or is INVALID does not.
func (c Condition) Holds(r Reading) bool {
	v := r.Value
	switch {
	case r.Err != nil || r.Severity == Invalid:
		return false
	case v.Kind == KindEnum && c.Equals.Kind == KindNumber:
		if label, pure, _ := LabelNumber(v.Text); pure { // a state that is called 10 is not 1, whatever its index
			return label == c.Equals.Number
		}
		return v.Number == c.Equals.Number
	case !c.Equals.IsZero():
		return v.Equal(c.Equals)
	}
	return v.Kind == KindNumber && (c.Above == nil || v.Number > *c.Above) && (c.Below == nil || v.Number < *c.Below)
}

func (c Condition) String() string {
	var parts []string
	if c.Above != nil {
		parts = append(parts, "above "+FormatNumber(*c.Above))
	}
	if c.Below != nil {
		parts = append(parts, "below "+FormatNumber(*c.Below))
	}
	if !c.Equals.IsZero() {
		parts = append(parts, "is "+c.Equals.String())
	}
	return c.Channel + " " + strings.Join(parts, " and ")
}

// Finding says what a reading showed, as the clause that explains why a condition does not hold.
func (r Reading) Finding() string {
	switch {
	case r.Err != nil:
		return "it cannot be read"
	case r.Severity == Invalid:
		return "it is INVALID"
	}
	return strings.TrimSpace("it is " + r.Value.String() + " " + r.Units)
}
