package epics

import (
	"cmp"
	"slices"

	"tandem/internal/machine/channel"
)

// Inside a Client, text is the server's own bytes. It is decoded where it leaves, and encoded where it enters.

// mapText applies change to every text in a value, which it leaves as it is.
func mapText(v channel.Value, change func(string) string) channel.Value {
	v.Text, v.Texts, v.Columns = change(v.Text), slices.Clone(v.Texts), slices.Clone(v.Columns)
	for i, text := range v.Texts {
		v.Texts[i] = change(text)
	}
	for i, column := range v.Columns {
		v.Columns[i] = channel.Column{Name: change(column.Name), Values: mapText(column.Values, change)}
	}
	return v
}

func (c *Client) decoded(r channel.Reading) channel.Reading {
	r.Value, r.Units, r.Status = mapText(r.Value, c.charset.Decode), c.charset.Decode(r.Units), c.charset.Decode(r.Status)
	return r
}

func (c *Client) decodedInfo(info channel.Info) channel.Info {
	info.Units, info.Labels = c.charset.Decode(info.Units), mapText(channel.Texts(info.Labels), c.charset.Decode).Texts
	info.Charset = c.charset
	return info
}

func (c *Client) encoded(v channel.Value) channel.Value {
	return mapText(v, func(text string) string {
		raw, _ := c.charset.Encode(text) // Fit has refused what has no bytes
		return raw
	})
}

// longName asks for the same field as an array of bytes, which is how an IOC gives more than longestString of them.
func (s spelling) longName() string { return s.record + "." + s.field + "$" }

// completeText passes a reading on with its text whole: what an IOC has cut is read again, and an array that holds text becomes that.
func (c *Client) completeText(call *call, p *pv, reading channel.Reading, then func(channel.Reading)) {
	v := reading.Value
	mayBeCut := v.Kind == channel.KindText && len(v.Text) == longestString
	if !mayBeCut && v.Kind != channel.KindNumbers {
		then(reading)
		return
	}
	switch s := spell(p.name); {
	case s.long || s.filtered && !mayBeCut || !p.created:
		then(reading)
	case mayBeCut:
		c.readWhole(call, p, s, reading, then)
	default:
		c.charsAsText(call, p, reading, then)
	}
}

// readWhole reads a string that may have been cut again, under its long name.
func (c *Client) readWhole(call *call, p *pv, s spelling, reading channel.Reading, then func(channel.Reading)) {
	c.testRefusals(call, p.circuit, s.record)
	c.probe(call, p.circuit, s.longName(), func(whole field) {
		if whole.Err != nil {
			reading = channel.Failure(p.name, channel.ReadFailed.New("%s cannot be read whole: %w", p.name, whole.Err))
		} else if whole.Value.Kind == channel.KindText {
			reading.Value = whole.Value
		}
		then(reading)
	})
}

// charsAsText makes text of an array of bytes that holds some. Without a NUL at its end, the text
// may as well be data, and counts only in an array of CHAR that it does not fill.
func (c *Client) charsAsText(call *call, p *pv, reading channel.Reading, then func(channel.Reading)) {
	text, ended, ok := channel.CharsText(reading.Value.Numbers, c.charset)
	var described Description
	if ok {
		described = p.circuit.session.Describe(p.id)
	}
	if !described.Chars {
		then(reading)
		return
	}
	asText := reading
	asText.Value = c.encoded(channel.Text(text))
	if ended {
		then(asText)
		return
	}
	k, record := p.circuit, spell(p.name).record
	c.testRefusals(call, k, record)
	c.probe(call, k, record+".FTVL", func(itemType field) {
		c.probe(call, k, record+".NELM", func(capacity field) {
			hasRoom := len(reading.Value.Numbers) < cmp.Or(described.MaxItems, int(capacity.Value.Number))
			if hasRoom && itemType.Value.Text != "UCHAR" {
				reading = asText
			}
			then(reading)
		})
	})
}
