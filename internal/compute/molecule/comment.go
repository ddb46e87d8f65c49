package molecule

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
)

var commentForms = sync.OnceValue(func() (f struct{ statement, pair, periodic, columns *regexp.Regexp }) {
	const key = `(?i)(?:^|[\s,;(\[{|="'])(?:total_|net_|spin_)?(charge|chrg|q|uhf|multiplicity|mult|spin)`
	f.statement = regexp.MustCompile(key + `(?:["']?\s*[=:]\s*["']?([^\s"',;)\]}|=]*)|\s+([-+]?\d[^\s"',;)\]}|]*))`)
	f.pair = regexp.MustCompile(`^([-+]?\d)[\s,]+([1-9])$`)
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
		case !isWhole && inProse, key == "q" && (!isWhole || inProse): // q may be a coordinate too
			continue
		case !isWhole:
			return fmt.Errorf("%s is %.20q, which is not a whole number", found[1], cmp.Or(typed, " "))
		case key == "charge" || key == "chrg" || key == "q":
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

// readPair takes a title such as "-1 1" for the charge and the multiplicity, as benchmark sets write them, if the atoms can have those.
func (m *Molecule) readPair() {
	found := commentForms().pair.FindStringSubmatch(m.Title)
	if found == nil {
		return
	}
	numbers, _ := integers(found[1:]...) // the pattern has only digits
	charge, unpaired := numbers[0], numbers[1]-1
	paired := -charge - unpaired
	for _, atom := range m.Atoms {
		paired += atom.Number
	}
	if paired >= 0 && paired%2 == 0 {
		m.Charge, m.Unpaired = &charge, &unpaired
	}
}
