package changeset

import "strings"

// inManner gives new content the old file's byte-order mark and line endings.
// Where both mix their endings, the content was made from the file's own bytes, and stands as it is.
func inManner(old, content string) string {
	const mark = "\uFEFF"
	if strings.HasPrefix(old, mark) && !strings.HasPrefix(content, mark) {
		content = mark + content
	}
	if !strings.Contains(old, "\n") || mixesEndings(old) && mixesEndings(content) {
		return content
	}
	return withEndings(old, content, usualEnding(old))
}

func mixesEndings(text string) bool {
	windows := strings.Count(text, "\r\n")
	return windows > 0 && windows < strings.Count(text, "\n")
}

func usualEnding(text string) string {
	if 2*strings.Count(text, "\r\n") > strings.Count(text, "\n") {
		return "\r\n"
	}
	return "\n"
}

// withEndings gives a line of content that old has too its own ending, and any other the usual one.
func withEndings(old, content, usual string) string {
	bare := func(line string) string { return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r") }
	endings := map[string][]string{}
	for line := range strings.Lines(old) {
		if text := bare(line); strings.HasSuffix(line, "\n") {
			endings[text] = append(endings[text], line[len(text):])
		}
	}
	var kept strings.Builder
	for line := range strings.Lines(content) {
		switch text := bare(line); {
		case !strings.HasSuffix(line, "\n"):
			kept.WriteString(line)
		case len(endings[text]) > 0:
			kept.WriteString(text + endings[text][0])
			endings[text] = endings[text][1:]
		default:
			kept.WriteString(text + usual)
		}
	}
	return kept.String()
}
