// Package material reads what a person gives an improvement to learn from: a file or a web page, as text.
package material

import (
	"context"
	"io"
	"mime"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/html"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"

	"tandem/internal/fault"
	"tandem/internal/userfile"
)

const (
	maxMB    = 4
	patience = time.Minute
)

// Unreadable is the fault of material that is not text, or cannot be had.
var Unreadable = fault.Define("improve.bad_input", fault.Invalid, "Give a text, Markdown or HTML file, or the address of one.")

// Read returns the text of a file, or of an http or https address.
func Read(ctx context.Context, source string) (text string, err error) {
	page := strings.HasPrefix(strings.ToLower(filepath.Ext(source)), ".htm")
	if scheme, _, _ := strings.Cut(strings.ToLower(source), "://"); scheme == "http" || scheme == "https" {
		text, page, err = download(ctx, source)
	} else {
		text, err = userfile.Read(source, maxMB)
	}
	if err != nil {
		return "", err
	}
	if strings.Contains(text, "\x00") || strings.HasPrefix(text, "%PDF-") {
		return "", Unreadable.New("%s is not text", source)
	}
	if page {
		text = prose(text)
	}
	if strings.TrimSpace(text) == "" {
		return "", Unreadable.New("%s has no text", source)
	}
	return text, nil
}

func download(ctx context.Context, address string) (text string, page bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", false, Unreadable.New("%w", err)
	}
	response, err := (&http.Client{Timeout: patience}).Do(request)
	if err != nil {
		return "", false, Unreadable.New("%w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", false, Unreadable.New("%s answered %s", request.URL.Redacted(), response.Status)
	}
	var body io.Reader = response.Body
	_, parameters, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	if stated, _ := ianaindex.IANA.Encoding(parameters["charset"]); stated != nil && stated != unicode.UTF8 {
		body = stated.NewDecoder().Reader(body)
	}
	text, err = userfile.ReadFrom(body, request.URL.Redacted(), maxMB)
	return text, strings.Contains(response.Header.Get("Content-Type"), "html"), err
}

// prose leaves out a page's markup, scripts and menus.
func prose(page string) string {
	root, err := html.Parse(strings.NewReader(page))
	if err != nil {
		return ""
	}
	var text strings.Builder
	var walk func(*html.Node)
	walk = func(node *html.Node) {
		if node.Type == html.TextNode {
			text.WriteString(node.Data)
		} else if !slices.Contains([]string{"script", "style", "nav", "svg", "noscript", "footer"}, node.Data) {
			for child := range node.ChildNodes() {
				walk(child)
			}
			if slices.Contains([]string{"p", "div", "li", "br", "tr", "td", "th", "pre", "title", "h1", "h2", "h3", "h4"}, node.Data) {
				text.WriteByte('\n')
			}
		}
	}
	walk(root)
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(text.String())), func(line string) bool { return strings.TrimSpace(line) == "" }), "")
}
