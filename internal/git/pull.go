package git

import (
	"context"
	"io"
	"net/url"
	"strings"

	"tandem/internal/sandbox"
)

// A Pull is a request to merge a branch that has been pushed.
type Pull struct {
	Branch, Into string // Into is "" for the remote's default branch
	Title, Body  string
}

// OpenPull opens a pull request with gh, and returns its address.
func (r *Repo) OpenPull(ctx context.Context, p Pull) (string, error) {
	argv := []string{"gh", "pr", "create", "--head=" + p.Branch, "--title=" + p.Title, "--body-file=-"}
	if p.Into != "" {
		argv = append(argv, "--base="+p.Into)
	}
	process, err := r.host.Start(ctx, sandbox.Command{Argv: argv, Dir: r.Dir, Env: []string{"GH_PROMPT_DISABLED=1"}})
	if err != nil {
		return "", err
	}
	defer process.Close()
	go func() {
		saying(p.Body)(process)
		_ = process.CloseInput()
	}()
	said, _ := io.ReadAll(io.LimitReader(process, 1<<16)) // Wait says what went wrong
	text := strings.TrimSpace(string(said))
	return text[strings.LastIndexByte(text, '\n')+1:], process.Wait()
}

// Link is the page that opens the pull request, or "" for a remote that is a local path. It holds no credentials.
func (p Pull) Link(remote string) string {
	if host, path, short := strings.Cut(remote, ":"); short && len(host) > 1 && !strings.Contains(host, "/") && !strings.HasPrefix(path, "//") {
		remote = "ssh://" + host + "/" + strings.TrimPrefix(path, "/")
	}
	u, err := url.Parse(remote)
	if err != nil || u.Host == "" {
		return ""
	}
	page := url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), ".git")}
	if !strings.HasPrefix(u.Scheme, "http") {
		page.Scheme, page.Host = "https", u.Hostname()
	}
	if strings.Contains(u.Host, "gitlab") {
		query := url.Values{"merge_request[source_branch]": {p.Branch}}
		if p.Into != "" {
			query.Set("merge_request[target_branch]", p.Into)
		}
		page.Path, page.RawQuery = page.Path+"/-/merge_requests/new", query.Encode()
	} else {
		page.Path, page.RawQuery = page.Path+"/compare/"+strings.TrimPrefix(p.Into+"..."+p.Branch, "..."), "expand=1"
	}
	return page.String()
}

// Shown is a remote's address without its credentials.
func Shown(remote string) string {
	if u, err := url.Parse(remote); err == nil && u.User != nil {
		u.User = nil
		return u.String()
	}
	return remote
}
