package action

import (
	"context"
	"fmt"
	"slices"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/writer"
)

// read answers with readings that have followed the last move. A combined knob reads as its offset.
func (p *serving) read(ctx context.Context, call Call) error {
	s, found := p.stage, map[string]channel.Reading{}
	sampling := Sampling{Samples: &call.Samples}
	if err := sampling.validate(); err != nil {
		p.program.Answer(nil, err)
		return nil
	}
	// The writer has confirmed the procedure's own channels, so they need no watching.
	own, others := measure.Request{}, sampling.request(nil)
	for _, name := range call.Read {
		knob := slices.Index(p.space.Names, name)
		_, isCombined := KnobName(name)
		switch t := s.Targets[name]; {
		case isCombined && knob >= 0:
			found[name] = channel.Reading{Channel: name, Value: channel.Number(p.knobs[knob]), Units: s.Units(name)}
		case t != nil && t.Channel == name && t.Keeps() && call.Samples == 1:
			own.Names = append(own.Names, name)
		default:
			others.Names = append(others.Names, name)
		}
	}
	for _, request := range []measure.Request{others, own} {
		if err := p.measure(ctx, request, found); err != nil {
			return err
		}
	}
	readings := make([]channel.Reading, len(call.Read))
	for i, name := range call.Read {
		if readings[i] = found[name]; readings[i].Err != nil {
			p.program.Answer(nil, readings[i].Err)
			return nil //nolint:nilerr // it is raised in the code, which may do without that channel
		}
	}
	p.program.Answer(readings, nil)
	return nil
}

func (p *serving) measure(ctx context.Context, request measure.Request, found map[string]channel.Reading) error {
	if len(request.Names) == 0 {
		return nil
	}
	s := p.stage
	request.Knob, request.Partial = p.moved, true
	setting := p.setting()
	request.Before = p.visits.recall(setting, request.Names)
	point, late, err := s.settledPoint(ctx, nil, request)
	if err != nil {
		return err
	}
	if request.Settle {
		p.visits.note(setting, request.Names, point.Readings)
		p.lastRead = nil
		for place, name := range request.Names {
			if point.Readings[place].Err == nil {
				p.lastRead = append(p.lastRead, name)
			}
		}
	}
	if len(late) > 0 { // the code has acted on them, and cannot be asked to take a point again
		return Untrusted.New("%s was given readings of %s before they had followed a move", p.File(), block.Some(late, ", ")).
			WithHint("Run it again, with a sleep between a move and its reading if this comes back.")
	}
	if len(point.Unsettled) > 0 {
		return Untrusted.New("%s: %s kept changing after the last move", p.File(), block.Some(pick(request.Names, point.Unsettled), ", "))
	}
	for place, r := range point.Readings {
		if r.Err == nil && slices.Contains(point.Invalid, place) {
			r.Severity = channel.Invalid
			s.Result.Warn(fmt.Sprintf("Action %d: %s was INVALID when %s read it, and was given as NaN or None.", s.Number, r.Channel, p.File()))
		}
		found[request.Names[place]] = r
		p.records.noteUnits(r.Channel, r.Units)
	}
	return nil
}

// setting is where the procedure's channels are.
func (p *serving) setting() []writer.Setting {
	settings := make([]writer.Setting, len(p.targets))
	for i, id := range p.targets {
		settings[i] = writer.Setting{Target: id, Value: p.stage.Writer.Status(id).Value}
	}
	return settings
}

// comeBack returns the channels, and watches the last readings follow. That is the last chance to see that one of them was late.
func (p *serving) comeBack(ctx context.Context, settings []writer.Setting) error {
	s := p.stage
	err := s.persist(ctx, false, func() error { return s.move(ctx, settings, nil) })
	if err != nil || len(p.lastRead) == 0 || s.rehearsing() {
		return err
	}
	return p.measure(ctx, measure.Request{Names: p.lastRead, Settle: true, Last: true}, map[string]channel.Reading{})
}
