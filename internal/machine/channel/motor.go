package channel

import (
	"context"
	"errors"
)

// A Motor is what an EPICS motor record says about the moves that one of its fields starts.
type Motor struct {
	Fields   []string `json:"fields"`             // those of STOP, DMOV, SET, SPMG, HLS and LLS that bear on a move
	Readback string   `json:"readback,omitempty"` // the field that follows this one
	Speed    float64  `json:"speed,omitempty"`    // in units a second; 0 if it is unknown, or the field is no position
	Overhead float64  `json:"overhead,omitempty"` // seconds that a move may add for its ramps, backlash and settling
	Deadband float64  `json:"deadband,omitempty"` // how near to its target the record takes for there
}

// An Interrupter is a Driver whose servers would make a Put wait for an earlier one to the same device.
type Interrupter interface {
	// Interrupt sends one write that waits for no other, and returns once the server has taken it.
	Interrupt(ctx context.Context, name string, value Value) error
}

// Interrupt is Interrupter.Interrupt for any driver.
func Interrupt(ctx context.Context, driver Driver, name string, value Value) error {
	if interrupter, ok := driver.(Interrupter); ok {
		return interrupter.Interrupt(ctx, name, value)
	}
	answer, err := driver.Put(ctx, name, value)
	if errors.Is(err, Unreachable) { // it has not left, and Resolve connects again
		driver.Resolve(ctx, []string{name})
		answer, err = driver.Put(ctx, name, value)
	}
	if err != nil {
		return err
	}
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return Unanswered.New("the write to %s was not answered", name)
	}
}
