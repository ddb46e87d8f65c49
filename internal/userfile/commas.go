package userfile

import (
	"fmt"
	"strings"
)

// A spacing follows a list's items, to refuse one such as [0,5, 1,5]: its syntax says four numbers, and its spaces two.
// A run is a series of items with only a comma between them. A list of several runs may have none that reads as one decimal.
type spacing struct {
	runs, length   int // the length of the last run
	previous, last string
	decimal        string // the first run that reads as one
}

// add takes the next item as it is spelt.
func (s *spacing) add(word string, tight bool) {
	if !tight || s.runs == 0 {
		s.endRun()
		s.runs, s.length = s.runs+1, 0
	}
	s.previous, s.last, s.length = s.last, word, s.length+1
}

func (s *spacing) endRun() {
	if s.length != 2 || s.decimal != "" {
		return
	}
	fraction, _, _ := strings.Cut(strings.ToLower(s.last), "e")
	if allDigits(strings.TrimLeft(s.previous, "+-")) && allDigits(fraction) {
		s.decimal = s.previous + "," + s.last
	}
}

func allDigits(word string) bool { return word != "" && strings.Trim(word, "0123456789") == "" }

func (s *spacing) check() error {
	if s.endRun(); s.runs > 1 && s.decimal != "" {
		return fmt.Errorf("%.40q in a list could be one number or two; write decimals with a point, and put a space after every comma or after none", s.decimal)
	}
	return nil
}
