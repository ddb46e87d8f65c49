package action

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/report"
)

// scanning is a scan under way.
type scanning struct {
	*Scan
	stage *Stage
	table *measure.Table

	atRest    []channel.Reading // before the line under way; nil if not known
	misses    []misses          // for each reading
	lineStart int               // the first row of the line under way
}

// Run implements Action.
func (a *Scan) Run(ctx context.Context, s *Stage) error {
	table := &measure.Table{Name: "scan", Set: a.Channels().Written, Reads: a.Read, Spreads: a.samples() > 1}
	if len(a.ForEach) > 0 {
		table.Set, table.ForEach = []string{"channel", "value"}, a.ForEach
	}
	first, points := s.Next, 0
	for _, step := range s.Steps[first : first+s.remaining()] {
		if step.Set != nil {
			points++
		}
	}
	if err := s.openTable(table, points); err != nil {
		return err
	}
	run := &scanning{Scan: a, stage: s, table: table}
	earlier := len(table.Rows)
	var unsettled []string
	err := table.CheckRoom(int64(points) * run.bytesOfArrays())
	if err == nil {
		unsettled, err = run.pass(ctx, earlier)
	}
	if err == nil && len(unsettled) > 0 && s.Steps[s.Next-1].Repeat == s.Next-first {
		note := fmt.Sprintf("Action %d was taken twice, since %s had not settled the first time.", s.Number, block.Some(unsettled, ", "))
		s.Result.Notes = append(s.Result.Notes, note)
		s.Next = first
		if err = cmp.Or(table.Truncate(s.Files, earlier), s.Host.Retake()); err == nil {
			unsettled, err = run.pass(ctx, earlier)
		}
	}
	doubt := run.conclude(err == nil)
	if err == nil && len(unsettled) > 0 {
		return Untrusted.New("the scan of action %d cannot be trusted: %s had not settled", s.Number, block.Some(unsettled, ", "))
	}
	return cmp.Or(err, doubt)
}

// bytesOfArrays is what one point will take in files of arrays, if they stay as they were when the plan was checked.
func (r *scanning) bytesOfArrays() (bytes int64) {
	for _, name := range r.Read {
		bytes += measure.SizeOf(r.stage.Readings[name], r.samples())
	}
	return bytes
}

// pass takes the scan's remaining steps, and names the readings that had not settled at some point.
func (r *scanning) pass(ctx context.Context, earlierRows int) (unsettled []string, err error) {
	s := r.stage
	r.misses, r.atRest, r.lineStart = make([]misses, len(r.Read)), nil, earlierRows
	s.Meter.TakenTooSoon(r.Read) // what came before is not this pass's
	if earlierRows == 0 && r.checksReturn() {
		if r.atRest, err = s.Meter.AtRest(ctx, r.Read); err != nil {
			return nil, err
		}
		r.atRest = measure.Condensed(r.atRest)
	}
	err = s.each(func(step Step) error {
		if step.Set == nil {
			defer func() { r.lineStart = len(r.table.Rows) }()
			return r.comeBack(ctx, step)
		}
		request := r.request(r.Read)
		request.Knob, request.Farthest = step.Line, step.Far
		if step.Trigger != nil {
			request.Trigger = func() error { return s.Writer.Trigger(ctx, func() error { return s.Host.Ready(ctx) }) }
		}
		p, err := s.point(ctx, settingsOf(step), request, false)
		if err != nil {
			return err
		}
		r.distrustLine(p.Late)
		r.table.Add(step.Set, p)
		return r.table.Failure()
	})
	tooSoon := s.Meter.TakenTooSoon(r.Read)
	flagged := map[int]bool{}
	for i := earlierRows; i < len(r.table.Rows); i++ {
		row := &r.table.Rows[i]
		for _, place := range tooSoon {
			if row.Moved && row.Waited < s.Meter.Delay(r.Read[place]) && !slices.Contains(row.Unsettled, place) {
				row.Unsettled = append(row.Unsettled, place)
			}
		}
		for _, place := range row.Unsettled {
			flagged[place] = true
		}
	}
	for place, name := range r.Read {
		if flagged[place] {
			unsettled = append(unsettled, name)
		}
	}
	return unsettled, err
}

// distrustLine flags some readings in the points so far of the line under way.
func (r *scanning) distrustLine(places []int) {
	for i := r.lineStart; i < len(r.table.Rows) && len(places) > 0; i++ {
		row := &r.table.Rows[i]
		row.Unsettled = slices.Compact(slices.Sorted(slices.Values(slices.Concat(row.Unsettled, places))))
	}
}

// checksReturn reports whether the readings are taken again once the channel is back. A triggered reading would need a further acquisition.
func (r *scanning) checksReturn() bool {
	return len(r.Read) > 0 && valueOr(r.Settle, true) && r.Trigger == nil && !r.stage.rehearsing()
}

// comeBack returns the scanned channel, waits until the readings have followed, and notes how near they come to where they began.
func (r *scanning) comeBack(ctx context.Context, step Step) error {
	s, settings := r.stage, settingsOf(step)
	if len(settings) == 0 || !r.checksReturn() {
		r.atRest = nil
		return s.persist(ctx, false, func() error { return s.move(ctx, settings, nil) })
	}
	request := measure.Request{Names: r.Read, Settle: true, Partial: true, Knob: step.Line, Last: s.remaining() == 1, Before: r.atRest}
	p, err := s.point(ctx, settings, request, false)
	if err != nil {
		return err
	}
	r.distrustLine(p.Late)
	readings := measure.Condensed(p.Readings)
	for place, before := range r.atRest {
		r.misses[place].add(before, readings[place])
	}
	r.atRest = readings
	return nil
}

// lines splits the rows into those of each channel of a for_each, or each outer value of a grid.
func (r *scanning) lines() (lines []report.Line) {
	for _, row := range r.table.Rows {
		line := report.Line{Name: r.Channel}
		if len(r.ForEach) > 0 {
			line = report.Line{Name: row.Values[0].Text, Across: 1}
		} else if r.Outer != nil {
			line.Name = r.Outer.Channel + " = " + row.Values[1].String()
		}
		if len(lines) == 0 || lines[len(lines)-1].Name != line.Name {
			lines = append(lines, line)
		}
		lines[len(lines)-1].Rows = append(lines[len(lines)-1].Rows, row)
	}
	return lines
}

// conclude saves the table with its slopes and its chart. If the scan is whole, it fails a response matrix that is mostly noise.
func (r *scanning) conclude(whole bool) error {
	s, lines := r.stage, r.lines()
	if s.rehearsing() {
		return nil
	}
	var fit report.Fit
	if r.Outer == nil {
		var err error
		fit, err = r.fit(lines)
		s.noteUnsaved(err)
	}
	if len(r.ForEach) > 0 {
		var scanned []string
		for _, line := range lines {
			scanned = append(scanned, line.Name)
		}
		s.saveFit(r.table.Name, scanned, fit.Readings, fit)
	}
	summary := report.Table{Slopes: fit.Slopes, Uncertainties: fit.Uncertainties}
	s.closeTable(r.table, summary, report.ScanChart(r.table, lines, cmp.Or(r.Channel, "value")))
	if !whole || !valueOr(r.Settle, true) {
		return nil
	}
	return s.judgeFit(fit, len(r.ForEach) > 0)
}
