// Package logbook posts a run's report to Olog, behind the gate.
package logbook

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/handover"
	"tandem/internal/machine/history"
	"tandem/internal/run"
	"tandem/internal/store"
)

// Kind is the kind of a posting's run and of its approval, and its key in the policy.
const Kind = "logbook"

// largestAttachment leaves out files that a logbook would refuse.
const largestAttachment = 10 << 20

// NoLogbook is the fault of posting where no logbook is configured.
var NoLogbook = fault.Define("logbook.not_configured", fault.Invalid, "Add a [logbook] table to tandem.toml: see docs/history.md.")

// A Request asks for a run's report to be posted.
type Request struct {
	Run     string `json:"run"`
	Comment string `json:"comment,omitempty" doc:"Shown below the report, as plain text."`
}

// Spec describes the run that posts it.
func (r Request) Spec() run.Spec {
	return run.Spec{Kind: Kind, Input: r, Summary: "post the report of run " + r.Run + " to the logbook"}
}

// A draft is the entry as it is approved.
type draft struct {
	Run      string            `json:"run"`
	URL      string            `json:"url"`
	Logbooks []string          `json:"logbooks"`
	Tags     []string          `json:"tags"`
	Title    string            `json:"title"`
	Report   []block.Block     `json:"report"`
	Comment  string            `json:"comment"`
	Files    map[string]string `json:"files"` // the SHA-256 of each attachment, by name
	Blocks   []block.Block     `json:"ui_blocks"`
}

type poster struct {
	runs   *run.Runs
	gate   *gate.Gate
	config config.Logbook
}

// Register makes postings a kind of run.
func Register(runs *run.Runs, g *gate.Gate, c config.Logbook) {
	runs.Kinds[Kind] = run.Kind{Run: poster{runs, g, c}.run, Policy: Kind}
}

func (p poster) run(ctx context.Context, a *run.Active) error {
	if p.config.URL == "" {
		return NoLogbook.New("this workspace has no logbook")
	}
	from := p.runs.DB.Read(ctx)
	var d draft
	grant, err := p.gate.Obtain(ctx, a, Kind, &d, func() (gate.Question, error) { return p.question(from, a) })
	if err != nil {
		return err
	}
	post := history.Post{Title: d.Title, Logbooks: d.Logbooks, Tags: d.Tags, Markdown: block.Markdown(d.Report), Text: d.Comment}
	for name, approved := range d.Files {
		content, sum, err := p.file(from, d.Run, name)
		if err != nil || sum != approved {
			return cmp.Or(err, error(gate.Stale.New("%s has changed since the posting was approved", name)))
		}
		post.Attachments = append(post.Attachments, history.Attachment{Name: name, Data: content})
	}
	if d.URL != p.config.URL {
		return gate.Stale.New("logbook.url has changed since the posting was approved")
	}
	if err := grant.Begin("logbook.posting", map[string]any{"title": d.Title}, a.TakeEffect); err != nil {
		return err
	}
	id, err := history.Olog{URL: d.URL, User: p.config.User, Password: os.Getenv(p.config.PasswordEnv)}.Post(ctx, post)
	if err == nil {
		a.Scalars, a.Blocks = map[string]any{"entry": id}, []block.Block{block.OfLines("", fmt.Sprintf("Posted as logbook entry %d.", id))}
	}
	return err
}

func (p poster) file(from store.Reader, id, name string) (content []byte, sum string, err error) {
	local, err := p.runs.Artifact(from, id, name)
	if err != nil {
		return nil, "", err
	}
	if info, err := os.Stat(local); err != nil || info.Size() > largestAttachment {
		return nil, "", err
	}
	content, err = os.ReadFile(local)
	digest := sha256.Sum256(content)
	return content, hex.EncodeToString(digest[:]), err
}

func (p poster) question(from store.Reader, a *run.Active) (q gate.Question, err error) {
	var request Request
	if err := a.Decode(&request); err != nil {
		return q, err
	}
	subject, err := run.Get(from, request.Run)
	if err != nil {
		return q, err
	}
	if !subject.State.Ended() {
		return q, run.WrongState.New("run %s is still %s, so it has no report yet", subject.ID, subject.State)
	}
	approvals, err := gate.Approvals(from, gate.ApprovalFilter{All: true, Run: subject.ID})
	if err != nil {
		return q, err
	}
	lines := []string{fmt.Sprintf("Run %s, asked for by %s, ended %s at %s.", subject.ID, subject.Operator, subject.State, subject.Ended.Local().Format("2006-01-02 15:04 MST"))}
	for _, decided := range slices.Backward(approvals) {
		if !decided.Used.IsZero() {
			lines = append(lines, "Approved by "+decided.DecidedBy+": "+decided.Summary)
		}
	}
	if subject.Error != nil {
		lines = append(lines, "Cause: "+subject.Error.Message)
	}
	d := draft{Run: subject.ID, URL: p.config.URL, Logbooks: p.config.Logbooks, Tags: p.config.Tags, Title: block.Line(subject.Summary),
		Report: append([]block.Block{block.OfLines("", lines...)}, handover.Run(subject)...), Comment: request.Comment, Files: map[string]string{}}
	d.Report = slices.DeleteFunc(d.Report, func(b block.Block) bool { return b.Chart != nil })
	head := []string{"Title: " + d.Title}
	for _, artifact := range subject.Artifacts {
		if name := path.Base(artifact); path.Ext(name) == ".png" || path.Ext(name) == ".csv" {
			_, sum, err := p.file(from, subject.ID, name)
			if err != nil {
				return q, err
			}
			if sum != "" {
				d.Files[name], head = sum, append(head, "Attached: "+name)
			}
		}
	}
	d.Blocks = slices.Concat([]block.Block{block.OfLines("", head...)}, d.Report)
	if d.Comment != "" {
		d.Blocks = append(d.Blocks, block.OfLines("Comment", strings.Split(d.Comment, "\n")...))
	}
	summary := fmt.Sprintf("post the report of run %s to %s", subject.ID, strings.Join(d.Logbooks, ", "))
	return gate.Question{Summary: summary, Payload: d}, nil
}
