package watch

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"tandem/internal/config"
	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/store"
)

// Bounds on what can be asked for.
const (
	mostWatches   = 5000
	mostChannels  = 2000 // of one watch
	shortestEvery = time.Second
	longestAsk    = 10_000
	mostUses      = 1000
	longestTerm   = 90 * day
	day           = 24 * time.Hour
)

// The terms of a standing approval that names none.
const (
	DefaultFirings = 10
	DefaultTokens  = 500_000
	DefaultExpires = "24h"
)

// A Request is a watch as a person or a model asks for it.
type Request struct {
	Name       string        `json:"name" doc:"Letters, digits, and . _ -"`
	Channel    string        `json:"channel,omitempty" doc:"A name, or a pattern whose channels are each watched."`
	Above      *float64      `json:"above,omitempty"`
	Below      *float64      `json:"below,omitempty"`
	Equals     channel.Value `json:"equals,omitzero" doc:"A number, a state or a text."`
	For        string        `json:"for,omitempty" doc:"How long the condition must hold, such as 5s."`
	Hysteresis *float64      `json:"hysteresis,omitempty" doc:"How far back past the bound a value must come to end the event. By default, 1% of the bound."`
	Every      string        `json:"every,omitempty" doc:"A schedule in place of a condition, such as 1h."`

	Ask     string   `json:"ask,omitempty" doc:"What a diagnosis is to find out at each firing. It needs a standing approval."`
	Model   string   `json:"model,omitempty"`
	Firings *int     `json:"firings,omitempty" doc:"How many firings are diagnosed. By default, 10."`
	Tokens  *int64   `json:"tokens,omitempty" doc:"The budget of all of them together. By default, 500000."`
	USD     *float64 `json:"usd,omitempty" doc:"A further budget, in dollars."`
	Expires string   `json:"expires,omitempty" doc:"How long the approval lasts. By default, 24h."`
}

var validName = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]*$`)

const longestName = 64

// duration reads a span of time, which may be in whole days. "" is none.
func duration(key, text string) (config.Duration, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if count, inDays := strings.CutSuffix(cmp.Or(text, "0d"), "d"); inDays {
		if days, err := strconv.ParseUint(strings.TrimSpace(count), 10, 16); err == nil {
			return config.Duration{Duration: time.Duration(days) * day}, nil
		}
	}
	d, err := config.ParseDuration(text)
	if err != nil {
		return config.Duration{}, Bad.New("%s: %w", key, err).WithHint("Whole days can be written as 7d.")
	}
	return config.Duration{Duration: d}, nil
}

// define checks a request against the machine and the models as they are now.
func (ws *Watches) define(ctx context.Context, r Request) (Watch, error) {
	w, err := r.watch()
	if err != nil {
		return w, err
	}
	if err := roomFor(ws.db.Read(ctx), w.Name); err != nil {
		return w, err
	}
	if w.Channel != "" {
		if err := ws.resolve(ctx, &w); err != nil {
			return w, err
		}
	}
	if strings.TrimSpace(r.Ask) == "" {
		if r.Ask != "" || r.Model != "" || r.Firings != nil || r.Tokens != nil || r.USD != nil || r.Expires != "" {
			return w, Bad.New("a diagnosis needs a question").WithHint("Give ask, or leave out model, firings, tokens, usd and expires.")
		}
		return w, nil
	}
	w.Mandate, err = ws.mandate(w, r)
	return w, err
}

// watch checks what can be checked without a machine.
func (r Request) watch() (w Watch, err error) {
	w = Watch{ID: store.NewID("w"), Name: r.Name, Channel: strings.TrimSpace(r.Channel),
		Above: r.Above, Below: r.Below, Equals: r.Equals, Hysteresis: r.Hysteresis}
	if !validName.MatchString(r.Name) || utf8.RuneCountInString(r.Name) > longestName {
		return w, Bad.New("%.70q cannot be a watch's name", r.Name).WithHint("Use up to 64 letters, digits, dots, hyphens and underscores, such as low-beam.")
	}
	if w.For, err = duration("for", r.For); err != nil {
		return w, err
	}
	if w.Every, err = duration("every", r.Every); err != nil {
		return w, err
	}
	tests := 0
	for _, given := range []bool{r.Above != nil, r.Below != nil, !r.Equals.IsZero()} {
		if given {
			tests++
		}
	}
	switch {
	case r.Every != "" && (w.Channel != "" || tests > 0 || r.For != "" || r.Hysteresis != nil):
		return w, Bad.New("a watch is a schedule or a condition, and not both")
	case r.Every != "" && w.Every.Duration < shortestEvery:
		return w, Bad.New("a schedule repeats at most every %s", shortestEvery).WithHint("For anything faster, watch a channel.")
	case r.Every != "":
		return w, nil
	case w.Channel == "" || tests == 0:
		return w, Bad.New("watch %s does not say when to fire", w.Name)
	case tests > 1:
		return w, Bad.New("a watch takes only one of above, below and equals").WithHint("For both ends of a range, add two watches.")
	case r.Hysteresis != nil && (!r.Equals.IsZero() || !channel.Finite(*r.Hysteresis) || *r.Hysteresis < 0):
		return w, Bad.New("hysteresis is a number of 0 or more, and goes with above or below")
	}
	if err := w.condition().Validate(); err != nil {
		return w, Bad.New("%w", err)
	}
	return w, nil
}

// resolve fixes a watch's channels, and refuses one that could never fire. Of a pattern, some may be away.
func (ws *Watches) resolve(ctx context.Context, w *Watch) error {
	readings, err := ws.machine.Get(ctx, []string{w.Channel})
	if err != nil {
		return err
	}
	if len(readings) > mostChannels {
		return Bad.New("%s fits %d channels, and a watch takes at most %d", w.Channel, len(readings), mostChannels).WithHint("Narrow the pattern.")
	}
	for _, r := range readings {
		w.Channels = append(w.Channels, r.Channel)
	}
	away := readings[0].Err
	if readings = slices.DeleteFunc(readings, func(r channel.Reading) bool { return r.Err != nil }); len(readings) == 0 {
		return away
	}
	var names []string
	w.Units = readings[0].Units
	for _, r := range readings {
		switch kind := r.Value.Kind; {
		case kind == channel.KindNumber:
		case kind == channel.KindNumbers && !w.Equals.IsZero(): // it may be the bytes of a text that is empty now
		case kind != channel.KindEnum && kind != channel.KindText:
			return notSingle(r.Channel)
		case w.Equals.IsZero():
			return Bad.New("%s is not a number: it is %.60q", r.Channel, r.Value.String()).WithHint("Use equals.")
		}
		if names = append(names, r.Channel); r.Units != w.Units {
			w.Units = ""
		}
	}
	if w.Equals.IsZero() {
		return nil
	}
	w.Equals, err = ws.fitted(ctx, names, w.Equals)
	return err
}

func notSingle(name string) error {
	return Bad.New("%s is an array or a table, and a watch needs a single value", name).WithHint("Watch a channel that sums it up.")
}

// fitted gives a value as the channels will report it: a state by its label, and a number in their precision.
func (ws *Watches) fitted(ctx context.Context, names []string, value channel.Value) (common channel.Value, err error) {
	infos, err := ws.machine.Describe(ctx, names)
	if err != nil {
		return common, err
	}
	for i, info := range infos {
		if info.Err != nil {
			return common, info.Err
		}
		own := retyped(value, info)
		if info.Kind == channel.KindNumbers && (!info.Chars || own.Kind != channel.KindText) {
			return common, notSingle(names[i])
		}
		info.Drive = nil // it bounds what can be written, and not what can be read
		if !isShownState(own, info) {
			if own, err = info.Fit(names[i], own); err != nil {
				return common, Bad.New("the watch could never fire: %s", err).WithHint("Give a value that the channel can have.")
			}
		}
		if i > 0 && !own.Equal(common) {
			return common, Bad.New("%s means %s for %s, but %s for %s", value, common, names[0], own, names[i]).WithHint("Narrow the pattern.")
		}
		common = own
	}
	return common, nil
}

// isShownState reports whether a channel shows one of its states as that value. Some of those can be read, though
// Tandem would not write them: a label that several states share, and the index of a state that has none.
func isShownState(value channel.Value, info channel.Info) bool {
	for i := range info.Labels {
		if channel.Enum(i, info.Labels).Equal(value) && (value.Kind == channel.KindText || !info.Numbered()) {
			return true
		}
	}
	return false
}

// retyped reads a value as the channel's own type, since a command line has only text. A state may be in any letter case.
func retyped(value channel.Value, info channel.Info) channel.Value {
	isText := info.Kind == channel.KindText || info.Chars
	if isText && value.Kind == channel.KindNumber {
		return channel.Text(value.String())
	}
	if isText || value.Kind != channel.KindText || slices.Contains(info.Labels, value.Text) {
		return value
	}
	alike := slices.DeleteFunc(slices.Clone(info.Labels), func(label string) bool { return !strings.EqualFold(label, value.Text) })
	if len(alike) == 1 {
		return channel.Text(alike[0])
	}
	if number, err := strconv.ParseFloat(strings.TrimSpace(value.Text), 64); err == nil {
		return channel.Number(number)
	}
	return value
}

func (r Request) terms(now time.Time) (gate.Terms, error) {
	lasts, err := duration("expires", cmp.Or(r.Expires, DefaultExpires))
	terms := gate.Terms{Uses: *cmp.Or(r.Firings, new(DefaultFirings)), Tokens: *cmp.Or(r.Tokens, new(int64(DefaultTokens))), USD: r.USD,
		Expires: now.Add(lasts.Duration).UTC().Truncate(time.Millisecond)}
	const hint = "Change that, or leave it out."
	switch {
	case err != nil:
		return terms, err
	case len(r.Ask) > longestAsk:
		return terms, Bad.New("ask has more than %d bytes", longestAsk).WithHint("Shorten it.")
	case terms.Uses < 1 || terms.Uses > mostUses:
		return terms, Bad.New("firings must be from 1 to %d", mostUses).WithHint(hint)
	case terms.Tokens < 1 || r.USD != nil && (!channel.Finite(*r.USD) || *r.USD <= 0):
		return terms, Bad.New("a budget must be more than 0").WithHint(hint)
	case lasts.Duration <= 0 || lasts.Duration > longestTerm:
		return terms, Bad.New("expires must be more than 0, and at most %d days", longestTerm/day).WithHint(hint)
	}
	return terms, nil
}
