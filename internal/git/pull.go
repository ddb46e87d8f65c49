package git

import (
	"context"
	"net/url"
	"strings"

	"tandem/internal/sandbox"
)

// A Pull is a request to merge a branch that has been pushed.
type Pull struct {
	Branch, Into string // Into is "" for the remote's default branch
	Title, Body  string
}

// OpenPull opens a pull request with gh, at the address that the branch was pushed to, and returns its own.
// Left to itself, gh would choose among the remotes.
func (r *Repo) OpenPull(ctx context.Context, remote string, p Pull) (string, error) {
	page := homePage(r.unaliased(ctx, remote))
	if page == nil {
		return "", Failed.New("%s is on no host", remote)
	}
	argv := []string{"gh", "pr", "create", "--repo=" + page.String(), "--head=" + p.Branch, "--title=" + p.Title, "--body-file=-"}
	if p.Into != "" {
		argv = append(argv, "--base="+p.Into)
	}
	said, err := r.host.Output(ctx, sandbox.Command{Argv: argv, Dir: r.Dir, Env: []string{"GH_PROMPT_DISABLED=1"}, Input: p.Body}, 1<<16)
	said = strings.TrimSpace(said)
	return said[strings.LastIndexByte(said, '\n')+1:], err
}

// unaliased is a remote's address under its host's real name, where ssh knows it by another. gh finds that out only for a remote of its own choosing.
func (r *Repo) unaliased(ctx context.Context, remote string) string {
	u := hosted(remote)
	if u == nil || u.Scheme != "ssh" {
		return remote
	}
	settings, _ := r.host.Output(ctx, sandbox.Command{Argv: []string{"ssh", "-G", "--", u.Hostname()}, Dir: r.Dir}, 1<<16) // then the name stands
	for line := range strings.Lines(settings) {
		if host, named := strings.CutPrefix(strings.TrimSpace(line), "hostname "); named {
			u.Host = host
		}
	}
	if u.Hostname() == "ssh.github.com" { // GitHub's way in through port 443
		u.Host = "github.com"
	}
	return u.String()
}

// hosted is a remote's address in full, or nil for a local path.
func hosted(remote string) *url.URL {
	if host, path, short := strings.Cut(remote, ":"); short && len(host) > 1 && !strings.Contains(host, "/") && !strings.HasPrefix(path, "//") {
		remote = "ssh://" + host + "/" + strings.TrimPrefix(path, "/")
	}
	u, err := url.Parse(remote)
	if err != nil || u.Host == "" {
		return nil
	}
	return u
}

// homePage is a remote's address on the web, without its credentials, or nil for a local path.
func homePage(remote string) *url.URL {
	u := hosted(remote)
	if u == nil {
		return nil
	}
	page := &url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), ".git")}
	if !strings.HasPrefix(u.Scheme, "http") {
		page.Scheme, page.Host = "https", u.Hostname()
	}
	return page
}

// Link is the page that opens the pull request, or "" for a remote that is a local path.
func (p Pull) Link(remote string) string {
	page := homePage(remote)
	if page == nil {
		return ""
	}
	if strings.Contains(page.Host, "gitlab") {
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
