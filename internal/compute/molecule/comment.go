package molecule

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
)

var commentForms = sync.OnceValue(func() (f struct{ statement, periodic, columns *regexp.Regexp }) {
	f.statement = regexp.MustCompile(`(?i)(?:^|[\s,;(])(?:total_|net_|spin_)?(charge|chrg|uhf|multiplicity|mult|spin)(?:\s*[=:]\s*"?([^\s",;)=]*)|\s+([-+]?\d[^\s",;)]*))`)
	f.periodic = regexp.MustCompile(`\bpbc\s*=\s*(?:["\[][^"\]]*)?t`)
	f.columns = regexp.MustCompile(`\bproperties="?\w+:[si]:1:(\w+:\w:\d+)`)
	return f
})

// checkExtended refuses an extended XYZ that is not one molecule with its positions first. A lattice is periodic unless pbc says otherwise.
func checkExtended(comment string) error {
	comment = strings.ToLower(comment)
	if commentForms().periodic.MatchString(comment) || strings.Contains(comment, "lattice=") && !strings.Contains(comment, "pbc") {
		return errors.New("the structure is periodic, and only molecules are supported")
	}
	if second := commentForms().columns.FindStringSubmatch(comment); second != nil && !strings.HasPrefix(second[1], "pos") {
		return fmt.Errorf("its Properties put %.30s where the positions must be", second[1])
	}
	return nil
}

// readComment takes the charge and the spin from a title such as "charge=-1 multiplicity=2".
func (m *Molecule) readComment() error {
	spin := ""
	for _, found := range commentForms().statement.FindAllStringSubmatch(m.Title, -1) {
		key, typed, inProse := strings.ToLower(found[1]), found[2]+found[3], found[3] != ""
		value, err := coordinate(typed)
		whole, into := int(value), &m.Unpaired
		switch isWhole := err == nil && float64(whole) == value; {
		case key == "spin":
			if value != 0 {
				spin = typed
			}
			continue
		case !isWhole && inProse:
			continue
		case !isWhole:
			return fmt.Errorf("%s is %.20q, which is not a whole number", found[1], cmp.Or(typed, " "))
		case key == "charge" || key == "chrg":
			into = &m.Charge
		case key != "uhf":
			whole--
		}
		if *into != nil && **into != whole {
			return fmt.Errorf("%s %s contradicts what stands before it", found[1], typed)
		}
		*into = &whole
	}
	if spin != "" && m.Unpaired == nil {
		return fmt.Errorf("spin %.20s could be S, 2S or 2S+1; write uhf= for unpaired electrons, or multiplicity=", spin)
	}
	return nil
}
