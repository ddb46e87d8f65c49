package catalog

import (
	"regexp"
	"slices"
	"strings"
)

// A headingKind is what a heading says about the channel names below it. Of the kinds
// from objectKey to addressHeading, an earlier one is the better choice for a row's channel.
type headingKind int

const (
	otherHeading       headingKind = iota
	objectKey                      // not a heading: the key under which a JSON object stands
	pvHeading                      // "PV"
	longPVHeading                  // "EPICS PV name"
	channelHeading                 // "channel"
	longChannelHeading             // "channel name"
	nameHeading                    // "name"
	longNameHeading                // "record name"
	addressHeading                 // "address"
	mentionHeading                 // "interlock PV", "PV type": it may hold names, or be about them
	setpointHeading                // "set_pv", "setpoint"
	readbackHeading                // "get_pv", "RBV"
)

var (
	pvWords       = strings.Fields("pv pvs pvname pvnames variable variables")
	channelWords  = strings.Fields("channel channels channelname")
	nameWords     = strings.Fields("name names record records recordname fullname")
	fillerWords   = strings.Fields("epics process full ca pva tango attribute address point back value")
	setpointWords = strings.Fields("set setpoint setpoints setpt sp setting settings write put control ctrl command cmd demand")
	readbackWords = strings.Fields("get read readback readbacks reading rb rbv rbk rdbk monitor mon")
	headingWords  = slices.Concat(pvWords, channelWords, nameWords, fillerWords, setpointWords, readbackWords)

	// headingWord parts getPV and set_pv alike.
	headingWord = regexp.MustCompile(`PVs?|\p{Lu}?\p{Ll}+|\p{Lu}+|\p{L}+|\p{N}+|#`)
	// joinedWord parts getpv and epicspvname.
	joinedWord = regexp.MustCompile(`^(epics|process|set|setpoint|write|put|get|read|readback|rb|rbv|sp)(pv|pvname|name|channel|variable)$`)
)

func wordsOf(heading string) (words []string) {
	for _, word := range headingWord.FindAllString(heading, -1) {
		word = strings.ToLower(word)
		if parts := joinedWord.FindStringSubmatch(word); parts != nil {
			words = append(words, parts[1:]...)
		} else {
			words = append(words, word)
		}
	}
	return words
}

// classify reads a heading. saysPV is whether it speaks of a PV or a channel, as "set_pv" does and "setpoint" does not.
func classify(heading string) (kind headingKind, saysPV bool) {
	heading = strings.TrimRight(strings.TrimLeft(heading, "#% "), ": ")
	aside := ""
	if at := strings.IndexAny(heading, "(["); at > 0 {
		heading, aside = heading[:at], heading[at:]
	}
	// With one of these marks it is a channel's name, or a row that was cut at the wrong separator.
	if len(heading) > 100 || strings.ContainsAny(heading, ":,;\t") {
		return otherHeading, false
	}
	words := wordsOf(heading)
	has := func(some []string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(some, word) })
	}
	saysPV = has(pvWords) || has(channelWords)
	if slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(headingWords, word) }) {
		if saysPV {
			return mentionHeading, true
		}
		return otherHeading, false
	}
	oneWord := len(words) == 1
	words = append(words, wordsOf(aside)...) // as in "PV (readback)"
	switch {
	case has(setpointWords) && has(readbackWords): // the readback of a setpoint, which is neither
		return mentionHeading, saysPV
	case has(setpointWords):
		return setpointHeading, saysPV
	case has(readbackWords):
		return readbackHeading, saysPV
	case oneWord && words[0] == "pv":
		return pvHeading, true
	case saysPV && has(pvWords), has([]string{"epics"}) && has(nameWords):
		return longPVHeading, true
	case oneWord && words[0] == "channel":
		return channelHeading, true
	case saysPV:
		return longChannelHeading, true
	case oneWord && words[0] == "name":
		return nameHeading, false
	case has(nameWords):
		return longNameHeading, false
	case has([]string{"address"}):
		return addressHeading, false
	}
	return otherHeading, false
}

// isControlHeading is true of such as "ControlName". It heads setpoints beside a column of readbacks, and alone any channels.
func isControlHeading(heading string) bool {
	return slices.ContainsFunc(wordsOf(heading), func(word string) bool { return word == "control" || word == "ctrl" })
}
