package coding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"tandem/internal/block"
	"tandem/internal/git"
	"tandem/internal/run"
	"tandem/internal/sandbox"
)

// pull opens the pull request with gh, or else gives the link that opens one.
func (e *Engine) pull(ctx context.Context, a *run.Active, s site, o order, change *Change) error {
	p := git.Pull{Branch: o.Branch, Into: o.Into, Title: run.Headline(o.Title)}
	if _, err := s.Resolve(ctx, "refs/remotes/"+o.Remote+"/"+o.Into); err != nil && strings.HasPrefix(o.Into, branchPrefix) {
		p.Into = s.base.Name // the branch below has not been pushed
	}
	verified := cmp.Or(change.Tests, "No test was run on it.")
	if change.Passed != "" {
		verified = "Passed in Tandem's sandbox: " + change.Passed
	}
	p.Body = block.Markdown([]block.Block{paragraph("Rationale", cmp.Or(o.Rationale, "None was given.")), block.OfLines("This may weaken tests", o.Flags...),
		block.OfLines("Verification", verified, "Tandem's run: "+a.ID)})
	address, err := s.RemoteURL(ctx, o.Remote)
	if err = cmp.Or(err, a.Check()); err != nil {
		return err
	}
	link := p.Link(address)
	if link == "" {
		a.Blocks = append(a.Blocks, block.OfLines("", fmt.Sprintf("The remote has no web page. Merge %s there by hand.", o.Branch)))
		return nil
	}
	if change.PullRequest, err = s.OpenPull(ctx, address, p); err == nil {
		a.Blocks = append(a.Blocks, block.OfLines("", "Pull request: "+change.PullRequest))
		return tell(a, "pull_request", "Opened a pull request for %s.", o.Branch)
	}
	why := "gh could not open a pull request: " + err.Error()
	if errors.Is(err, sandbox.NotStarted) {
		why = "gh is not installed."
	}
	change.PullRequest, change.Link = "", link
	a.Blocks = append(a.Blocks, block.OfLines("", why, "Open one here: "+link))
	return context.Cause(ctx)
}
