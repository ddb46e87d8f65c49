package changeset

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"tandem/internal/block"
	"tandem/internal/fault"
)

// Bounds on what an edit that does not fit shows of its file.
const (
	linesAround      = 3
	mostLinesShown   = 40
	mostPlacesShown  = 5
	longestLineShown = 300
)

// Mismatch is the fault of an edit whose old text is not in its file exactly once. The lines of its message after the first show what is near.
var Mismatch = fault.Define("code.edit_mismatch", fault.Invalid, "Copy the old text exactly, without line numbers, and with enough around it to occur once.")

// Secret reports whether a file is of a kind that holds keys, even though it was committed.
func Secret(name string) bool {
	base := strings.ToLower(path.Base(name))
	return slices.Contains([]string{".env", ".netrc", "id_rsa", "id_ed25519"}, base) || slices.Contains([]string{".pem", ".key", ".p12"}, path.Ext(base)) ||
		strings.HasPrefix(base, ".env.") && !strings.Contains(base, "example")
}

// Numbered is a line of a file as a model is shown it.
func Numbered(number int, line string) string {
	return fmt.Sprintf("%d\t%s\n", number, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
}

// Edit replaces the one place in a file that holds old, and returns the number of its first line. No other byte changes.
// An empty old text creates a file.
func (d *Draft) Edit(ctx context.Context, name, old, replacement string) (line int, err error) {
	if name, err = d.Resolve(ctx, strings.TrimSpace(name), true); err != nil {
		return 0, err
	}
	if err := d.Rules.permit(name); err != nil {
		return 0, err
	}
	entry := d.Find(name)
	switch {
	case old == "" && entry.Size == 0:
		return 1, d.Add(ctx, Set{Changes: []Change{{Path: name, Action: CreateOrUpdate, Content: &replacement}}})
	case entry.Mode == 0:
		return 0, Mismatch.New("there is no file %s; an empty old text creates it", name)
	case old == "":
		return 0, Mismatch.New("%s exists, so the old text cannot be empty", name)
	case old == replacement:
		return 0, Mismatch.New("the old and the new text are the same")
	case Secret(name):
		return 0, Refused.New("%s may hold secrets, and is not edited", name).WithHint("A person edits that by hand.")
	case entry.Size > largestShown:
		return 0, unsafeToRewrite(name)
	}
	text, err := d.Read(ctx, entry)
	if err != nil {
		return 0, err
	}
	if !IsText(text) {
		return 0, unsafeToRewrite(name)
	}
	content, line, err := replaceOnce(name, text, old, replacement)
	if err != nil {
		return 0, err
	}
	return line, d.Add(ctx, Set{Changes: []Change{{Path: name, Action: Update, Content: &content}}})
}

// Move renames a file. Its bytes and its mode go with it.
func (d *Draft) Move(ctx context.Context, from, to string) error {
	from, err := d.Resolve(ctx, strings.TrimSpace(from), false)
	if err != nil {
		return err
	}
	entry := d.Find(from)
	if entry.Mode == 0 {
		return Bad.New("there is no file %s to move", from).WithHint("Move the files of a folder one by one.")
	}
	moved := Change{Path: to, Action: Create, MovedFrom: from}
	if changed, isChanged := d.files[from]; isChanged {
		if changed.source != "" || !changed.Existed {
			moved.MovedFrom = changed.source
		}
		if !changed.Opaque {
			moved.Content = &changed.Content
		}
	}
	return d.Add(ctx, Set{Changes: []Change{{Path: from, Action: Delete}, moved}})
}

func withoutCR(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// replaceOnce matches whatever the line endings, and whether or not the last line has one.
func replaceOnce(name, text, old, replacement string) (content string, line int, err error) {
	plain := withoutCR(text)
	old, replacement = withoutCR(old), withoutCR(replacement)
	unended := !strings.HasSuffix(plain, "\n")
	searched := plain
	if unended {
		searched += "\n"
	}
	var places []int
	for from := 0; len(places) <= mostPlacesShown; {
		at := strings.Index(searched[from:], old)
		if at < 0 {
			break
		}
		places, from = append(places, from+at), from+at+1
	}
	if len(places) != 1 {
		return "", 0, mismatch(name, plain, old, places)
	}
	start, end := places[0], places[0]+len(old)
	if end > len(plain) {
		end, replacement = len(plain), strings.TrimSuffix(replacement, "\n")
	}
	line = 1 + strings.Count(plain[:start], "\n")
	start, end = offsetWithCR(text, start), offsetWithCR(text, end)
	return text[:start] + withEndings(text[start:end], replacement, usualEnding(text)) + text[end:], line, nil
}

// offsetWithCR finds the place in a text that lies at an offset in withoutCR(text).
func offsetWithCR(text string, offset int) (at int) {
	for range offset {
		if strings.HasPrefix(text[at:], "\r\n") {
			at++
		}
		at++
	}
	return at
}

func mismatch(name, text, old string, places []int) error {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	wanted := strings.Split(strings.TrimSuffix(old, "\n"), "\n")
	if len(places) == 0 {
		return Mismatch.New("the old text is nowhere in %s, so nothing was changed. These lines are the nearest; compare their spacing too:\n%s",
			name, excerpt(lines, nearest(lines, wanted), len(wanted)))
	}
	count := fmt.Sprint(len(places))
	if len(places) > mostPlacesShown {
		count, places = fmt.Sprint("more than ", mostPlacesShown), places[:mostPlacesShown]
	}
	var shown []string
	for _, at := range places {
		shown = append(shown, excerpt(lines, strings.Count(text[:at], "\n"), min(len(wanted), linesAround)))
	}
	return Mismatch.New("the old text occurs %s times in %s, so nothing was changed. Add a neighbouring line to tell them apart:\n%s",
		count, name, strings.Join(shown, "--\n"))
}

// nearest finds where most of the wanted lines stand, apart from their spacing, or else the line most like the longest of them.
func nearest(lines, wanted []string) (first int) {
	bare := func(line string) string { return block.Clip(strings.Join(strings.Fields(line), ""), longestLineShown) }
	offsets, longest := map[string][]int{}, 0
	for i, line := range wanted[:min(len(wanted), mostLinesShown)] {
		offsets[bare(line)] = append(offsets[bare(line)], i)
		if len(bare(line)) > len(bare(wanted[longest])) {
			longest = i
		}
	}
	scores := make([]int, len(lines))
	for i, line := range lines {
		line = bare(line)
		for _, offset := range offsets[line] {
			scores[max(0, i-offset)] += len(line)
		}
	}
	target := bare(wanted[longest])
	if best := slices.Max(scores); 2*best >= len(target) && best > 0 {
		return slices.Index(scores, best)
	}
	for i, line := range lines {
		line = bare(line)
		scores[i] = 1000 * levenshtein.ComputeDistance(line, target) / max(len(line), len(target), 1)
	}
	return max(0, slices.Index(scores, slices.Min(scores))-longest)
}

func excerpt(lines []string, first, count int) string {
	var text strings.Builder
	for i := max(0, first-linesAround); i < min(len(lines), first+min(count, mostLinesShown)+linesAround); i++ {
		text.WriteString(Numbered(i+1, block.Clip(lines[i], longestLineShown)))
	}
	return text.String()
}
