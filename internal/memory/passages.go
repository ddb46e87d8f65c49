package memory

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	source "github.com/yuin/goldmark/text"
	"golang.org/x/net/html"

	"tandem/internal/run"
)

// longestPassage is about a screen of text, in bytes.
const longestPassage = 2000

func formatOf(name string) string {
	switch strings.ToLower(path.Ext(name)) {
	case ".md", ".markdown":
		return "markdown"
	case ".html", ".htm":
		return "html"
	case ".txt":
		return "text"
	}
	return ""
}

// A section is the text below a heading. What stands before the first heading has none.
type section struct{ heading, text string }

// passages cuts a document at its headings, and long sections between their paragraphs.
func passages(name, text string) (entries []entry) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	sections := []section{{text: text}}
	switch formatOf(name) {
	case "markdown":
		sections = markdownSections(text)
	case "html":
		sections = htmlSections(text)
	}
	title := "" // of the document, which is its first heading
	for _, s := range sections {
		heading := run.Headline(s.heading)
		title = cmp.Or(title, heading)
		if heading != title {
			heading = title + ": " + heading
		}
		pieces := cut(s.text)
		if len(pieces) == 0 && s.heading != "" {
			pieces = []string{""}
		}
		for _, piece := range pieces {
			entries = append(entries, entry{kind: Document, source: name, part: len(entries), title: cmp.Or(heading, path.Base(name)), text: piece})
		}
	}
	return entries
}

// cut loses nothing but the space between its pieces.
func cut(text string) (pieces []string) {
	for text = strings.TrimSpace(text); text != ""; {
		end := len(text)
		if end > longestPassage {
			for end = longestPassage; end > longestPassage-utf8.UTFMax && !utf8.RuneStart(text[end]); {
				end--
			}
			for _, gap := range []string{"\n\n", "\n", " "} {
				if at := strings.LastIndex(text[:end], gap); at > longestPassage/4 {
					end = at
					break
				}
			}
		}
		pieces, text = append(pieces, strings.TrimSpace(text[:end])), strings.TrimSpace(text[end:])
	}
	return pieces
}

// frontMatter is the block of keys with which a wiki begins a page. To Markdown its last rule would make it a heading.
var frontMatter = regexp.MustCompile(`\A---\n\w+:(?s:.*?)\n---\n`)

func markdownSections(text string) []section {
	sections, start := []section{{}}, 0
	page := []byte(text)
	copy(page, strings.Repeat("\n", len(frontMatter.FindString(text))))
	for node := goldmark.DefaultParser().Parse(source.NewReader(page)).FirstChild(); node != nil; node = node.NextSibling() {
		if node.Kind() != ast.KindHeading || node.Lines().Len() == 0 {
			continue
		}
		first, last := node.Lines().At(0), node.Lines().At(node.Lines().Len()-1)
		lineStart := max(start, strings.LastIndexByte(text[:first.Start], '\n')+1)
		sections[len(sections)-1].text = text[start:lineStart]
		sections = append(sections, section{heading: text[first.Start:last.Stop]})
		start = len(text) - len(strings.TrimLeft(text[last.Stop:], " \t#"))
		if !strings.Contains(text[lineStart:first.Start], "#") { // it is underlined
			start = len(text) - len(strings.TrimLeft(strings.TrimLeft(text[start:], " \t\n"), "=-"))
		}
	}
	sections[len(sections)-1].text = text[start:]
	return sections
}

// htmlSections keeps the text that a browser would show.
func htmlSections(page string) (sections []section) {
	headings := []string{"title", "h1", "h2", "h3", "h4", "h5", "h6"}
	inline := []string{"a", "abbr", "b", "code", "em", "font", "i", "kbd", "mark", "s", "small", "span", "strong", "sub", "sup", "tt", "u", "var", "wbr"}
	var heading, body strings.Builder
	endSection := func() {
		var lines []string
		for line := range strings.Lines(body.String()) {
			if words := strings.Fields(line); len(words) > 0 {
				lines = append(lines, strings.Join(words, " "))
			}
		}
		sections = append(sections, section{strings.TrimSpace(heading.String()), strings.Join(lines, "\n")})
		heading.Reset()
		body.Reset()
	}
	into, unseen := &body, false
	for tokens := html.NewTokenizer(strings.NewReader(page)); tokens.Next() != html.ErrorToken; {
		switch token := tokens.Token(); {
		case token.Type == html.TextToken:
			if !unseen {
				into.WriteString(token.Data)
			}
		case token.Type == html.CommentToken || slices.Contains(inline, token.Data):
		case token.Data == "script" || token.Data == "style":
			unseen = token.Type != html.EndTagToken
		case token.Type == html.StartTagToken && slices.Contains(headings, token.Data):
			endSection()
			into = &heading
		case token.Data == "td" || token.Data == "th" || token.Data == "br" && into == &heading:
			into.WriteString(" ")
		default:
			into = &body
			body.WriteString("\n")
		}
	}
	endSection()
	return sections
}
