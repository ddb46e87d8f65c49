package history

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"mime/multipart"
	"net"
	"net/http"
	"net/textproto"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"tandem/internal/block"
	"tandem/internal/fault"
)

// Faults of Olog.Post.
var (
	BadPost    = fault.Define("history.bad_post", fault.Invalid, "Correct the entry and post it again.")
	PostUnsure = fault.Define("history.post_unsure", fault.Failed, "The entry may have been made. Look in the logbook before posting it again.")
)

const (
	ologPage = 500
	// deepestSearch is how many entries of a service one query examines. It is also as far as Elasticsearch pages.
	deepestSearch = 10_000
)

// Olog is a Phoebus Olog logbook service.
type Olog struct {
	URL            string // http://host:8080, or with the service's path, as in http://host:8080/Olog
	User, Password string // for Post, sent as basic authentication
}

// search filters words here, not on the server, whose search takes whole words and misses titles.
func (o Olog) search(ctx context.Context, s *sieve) error {
	query := url.Values{"sort": {"down"}}
	if s.timed() {
		// A server too old to know tz reads these in its own zone, so they allow for any.
		const margin, layout = 14 * time.Hour, "2006-01-02 15:04:05.000"
		query.Set("tz", "UTC")
		query.Set("start", cmp.Or(s.From, time.Unix(0, 0).Add(margin)).Add(-margin).UTC().Format(layout))
		query.Set("end", cmp.Or(s.To, latest(s.From, time.Now())).Add(margin).UTC().Format(layout))
	}
	seen := map[int64]bool{} // an entry made meanwhile shifts the pages
	for from := 0; !s.full(); {
		var page struct {
			HitCount *int
			Logs     []struct {
				ID                               int64
				Owner, Title, Description, Level string
				CreatedDate                      serviceTime
			}
		}
		query.Set("from", strconv.Itoa(from))
		query.Set("size", strconv.Itoa(min(ologPage, deepestSearch-from)))
		request, err := newRequest(ctx, http.MethodGet, o.URL, "Olog", "logs/search", query, nil)
		if err == nil {
			err = exchangeJSON(request, &page)
		}
		if err != nil {
			return err
		}
		if page.HitCount == nil {
			return ServiceFailed.New("%s does not answer as Olog does", request.URL.Host)
		}
		for _, log := range page.Logs {
			if !seen[log.ID] {
				seen[log.ID] = true
				s.offer(Entry{Time: log.CreatedDate.Time, Level: log.Level, Message: strings.TrimSpace(log.Title + " (" + log.Owner + ")\n" + log.Description)})
			}
		}
		if from += len(page.Logs); from >= deepestSearch {
			s.more = true
		}
		if len(page.Logs) == 0 || from >= min(*page.HitCount, deepestSearch) {
			break
		}
	}
	return nil
}

// A Post is a new logbook entry.
type Post struct {
	Title    string
	Logbooks []string // at least one; they and the tags must exist on the server
	Tags     []string
	// Markdown is rendered by the logbook. Never put a user's or a model's words here.
	Markdown string
	// Text follows it, and is shown exactly as it is: nothing in it becomes a link, an image or HTML.
	Text        string
	Attachments []Attachment
}

// An Attachment is a file that goes with a Post.
type Attachment struct {
	Name string // a file name without a folder
	Data []byte
}

// Post makes an entry, attachments included, in one request, and returns its number.
// It never retries. After a PostUnsure fault the entry may exist.
func (o Olog) Post(ctx context.Context, post Post) (id int64, err error) {
	body, contentType, err := post.encode()
	if err != nil {
		return 0, err
	}
	request, err := newRequest(ctx, http.MethodPut, o.URL, "Olog", "logs/multipart", url.Values{"markup": {"commonmark"}}, body)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", contentType)
	if o.User != "" {
		request.SetBasicAuth(o.User, o.Password)
	}
	var made struct{ ID *int64 }
	err = exchangeJSON(request, &made)
	refused, answered := errors.AsType[*refusal](err)
	dial, _ := errors.AsType[*net.OpError](err)
	switch {
	case answered && (refused.status == http.StatusUnauthorized || refused.status == http.StatusForbidden):
		return 0, fault.From(err).WithHint("Check the logbook's user name and password.")
	case answered && refused.status == http.StatusRequestEntityTooLarge:
		return 0, BadPost.New("%v", err).WithHint("The attachments are too large for Olog. Its spring.servlet.multipart settings give the limits. Nothing was posted.")
	case answered && refused.status == http.StatusBadRequest:
		return 0, o.explain(ctx, post, err)
	case answered && refused.status < 500, dial != nil && dial.Op == "dial":
		return 0, err
	case err != nil:
		return 0, PostUnsure.New("%v", err)
	case made.ID == nil:
		return 0, PostUnsure.New("%s did not give the new entry's number", request.URL.Host)
	}
	return *made.ID, nil
}

// explain finds out why an entry was refused. The server does not say which name it lacks, and may give no cause at all.
func (o Olog) explain(ctx context.Context, post Post, refused error) error {
	for _, used := range []struct {
		kind  string
		names []string
	}{{"logbook", post.Logbooks}, {"tag", post.Tags}} {
		known, err := o.names(ctx, used.kind+"s")
		if err != nil {
			continue
		}
		for _, name := range used.names {
			if !slices.Contains(known, name) {
				return BadPost.New("Olog has no %s %q%s", used.kind, name, choices(name, known)).
					WithHint("Correct logbook.%[1]ss in tandem.toml, or have the %[1]s made in Olog. Nothing was posted.", used.kind)
			}
		}
	}
	return BadPost.New("%v", refused).WithHint("Check that Olog has each of logbook.logbooks and logbook.tags in tandem.toml. Nothing was posted.")
}

func choices(wrong string, known []string) string {
	if len(known) == 0 {
		return " (it has none)"
	}
	return cmp.Or(fault.DidYouMean(wrong, known), " (it has "+block.Some(known, ", ")+")")
}

// names lists the server's "logbooks" or "tags".
func (o Olog) names(ctx context.Context, path string) (names []string, err error) {
	request, err := newRequest(ctx, http.MethodGet, o.URL, "Olog", path, nil, nil)
	if err != nil {
		return nil, err
	}
	var listed []struct{ Name string }
	err = exchangeJSON(request, &listed)
	for _, item := range listed {
		names = append(names, item.Name)
	}
	return names, err
}

func (p Post) encode() (body *bytes.Buffer, contentType string, err error) {
	title := strings.Join(strings.Fields(p.Title), " ")
	if title == "" || len(p.Logbooks) == 0 {
		return nil, "", BadPost.New("a logbook entry needs a title and at least one logbook")
	}
	named := func(names []string) []map[string]string {
		objects := []map[string]string{}
		for _, name := range names {
			objects = append(objects, map[string]string{"name": name})
		}
		return objects
	}
	listed := []map[string]string{}
	for i, a := range p.Attachments {
		// The server finds each file by its name, in any letter case, and drops one that it cannot find.
		sameName := func(b Attachment) bool { return strings.EqualFold(a.Name, b.Name) }
		if a.Name == "" || strings.ContainsAny(a.Name, `/\"%`) || strings.ContainsFunc(a.Name, unicode.IsControl) || slices.ContainsFunc(p.Attachments[:i], sameName) {
			return nil, "", BadPost.New("the attachment %q needs a plain file name of its own", a.Name)
		}
		listed = append(listed, map[string]string{"id": rand.Text(), "filename": a.Name})
	}
	source := p.source()
	entry := map[string]any{"title": title, "source": source, "description": source, "logbooks": named(p.Logbooks), "tags": named(p.Tags), "attachments": listed}

	body = &bytes.Buffer{}
	form := multipart.NewWriter(body)
	part, err := form.CreatePart(textproto.MIMEHeader{"Content-Disposition": {`form-data; name="logEntry"`}, "Content-Type": {"application/json"}})
	if err == nil {
		err = json.NewEncoder(part).Encode(entry)
	}
	for i := 0; i < len(p.Attachments) && err == nil; i++ {
		a := p.Attachments[i]
		part, err = form.CreatePart(textproto.MIMEHeader{
			"Content-Disposition": {multipart.FileContentDisposition("files", a.Name)}, "Content-Type": {http.DetectContentType(a.Data)},
		})
		if err == nil {
			_, err = part.Write(a.Data)
		}
	}
	return body, form.FormDataContentType(), errors.Join(err, form.Close())
}

// source puts Text in a code block, behind a fence longer than any run of backticks in it.
func (p Post) source() string {
	if p.Text == "" {
		return p.Markdown
	}
	longest := 2
	for run := range strings.FieldsFuncSeq(p.Text, func(c rune) bool { return c != '`' }) {
		longest = max(longest, len(run))
	}
	fence := strings.Repeat("`", longest+1)
	return strings.TrimLeft(p.Markdown+"\n\n", "\n") + fence + "\n" + strings.TrimSuffix(p.Text, "\n") + "\n" + fence + "\n"
}
