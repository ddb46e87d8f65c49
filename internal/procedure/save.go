package procedure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"tandem/internal/block"
	"tandem/internal/gate"
	"tandem/internal/machine/plan"
	"tandem/internal/python"
	"tandem/internal/run"
	"tandem/internal/store"
)

// KindSave is the kind of run, and of approval, in which a model proposes to save a procedure.
const KindSave = "procedure"

// A Draft is a procedure that is not saved yet. It has one of Code, Plan and Run.
type Draft struct {
	Name string `json:"name"`
	Code string `json:"code,omitempty" jsonschema:"Python, as run_procedure takes it."`
	Run  string `json:"run,omitempty" jsonschema:"In place of code: the id of a run of it."`
	Plan string `json:"plan,omitempty" jsonschema:"In place of code: a plan in YAML or JSON, with parameters."`
}

// Spec describes the run that checks it, and saves it once a person approves.
func (d Draft) Spec() run.Spec {
	return run.Spec{Kind: KindSave, Input: d, Summary: "save the procedure " + d.Name}
}

// saving is the payload of the approval.
type saving struct {
	Name   string        `json:"name"`
	File   string        `json:"file"`
	Source string        `json:"source"`
	Blocks []block.Block `json:"ui_blocks"`
}

func (s *Shelf) save(ctx context.Context, a *run.Active) error {
	var order saving
	grant, err := s.gate.Obtain(ctx, a, KindSave, &order, func() (gate.Question, error) {
		checked, err := s.checked(ctx, a)
		return gate.Question{Summary: a.Summary, Payload: checked}, err
	})
	if err != nil {
		return err
	}
	if err := s.vacant(order.Name); err != nil {
		return err
	}
	if err := grant.Begin("procedure.saved", map[string]any{"file": order.File}); err != nil {
		return err
	}
	if err := s.add(order.File, order.Source); err != nil {
		return run.ArtifactFailed.New("%s cannot be written: %w", order.File, err)
	}
	a.Reply = fmt.Sprintf("%s is saved. It is the tool procedure_%s, and a person can run it with `tandem procedures run %s KEY=VALUE`.",
		order.File, order.Name, order.Name)
	return nil
}

// checked makes sure that a draft can be used, before anyone is asked to read it.
func (s *Shelf) checked(ctx context.Context, a *run.Active) (order saving, err error) {
	var d Draft
	if err := a.Decode(&d); err != nil {
		return order, err
	}
	if err := cmp.Or(checkName(d.Name), s.vacant(d.Name)); err != nil {
		return order, err
	}
	file, source := d.Name+".py", d.Code
	switch {
	case d.Code != "" && d.Plan == "" && d.Run == "":
	case d.Plan != "" && d.Code == "" && d.Run == "":
		file, source = d.Name+".yaml", d.Plan
	case d.Run != "" && d.Code == "" && d.Plan == "":
		if source, err = codeOf(s.runs.DB.Read(ctx), d.Run); err != nil {
			return order, err
		}
	default:
		return order, Bad.New(`give one of "code", "plan" and "run"`)
	}
	if len(source) > python.MaxSourceMB<<20 {
		return order, Bad.New("a procedure has at most %d MB", python.MaxSourceMB)
	}
	p, err := s.Describe(ctx, file, source)
	if err == nil && p.Kind == Plan {
		err = s.tryDefaults(ctx, p)
	}
	source = strings.TrimRight(source, "\n")
	added := strings.Split("+"+strings.ReplaceAll(source, "\n", "\n+"), "\n")
	order = saving{Name: d.Name, File: path.Join(Folder, file), Source: source + "\n"}
	order.Blocks = []block.Block{{Type: "diff", Title: order.File, Lines: added}}
	return order, err
}

// tryDefaults refuses a plan that is wrong with its own defaults. One that needs a value can be judged only when it is called.
func (s *Shelf) tryDefaults(ctx context.Context, p Procedure) error {
	for _, parameter := range p.Parameters {
		if parameter.Required {
			return nil
		}
	}
	_, err := s.resolveSaved(ctx, p, nil, 0)
	return err
}

func codeOf(from store.Reader, id string) (string, error) {
	r, err := run.Get(from, id)
	if err != nil {
		return "", err
	}
	var request plan.Request
	if r.Kind == plan.Kind && r.Decode(&request) == nil && request.Plan != nil {
		if procedures := request.Plan.Procedures(); len(procedures) == 1 && procedures[0].Code != "" {
			return procedures[0].Code, nil
		}
	}
	return "", Bad.New("run %s did not run one procedure in Python", id).WithHint(`Give "plan": its actions, with $NAME for each parameter.`)
}

// vacant refuses a name that is taken, also by a shipped procedure: people rely on what those do.
func (s *Shelf) vacant(name string) error {
	all, err := s.entries()
	for _, e := range all {
		if strings.EqualFold(e.name, name) {
			return Exists.New("there is a procedure %s already", e.name)
		}
	}
	return err
}

// add makes a file appear whole, and never in another's place.
func (s *Shelf) add(file, source string) error {
	draft := s.config.Path(path.Join(Folder, store.NewID(".draft")))
	defer os.Remove(draft)
	if err := errors.Join(os.MkdirAll(s.config.Path(Folder), 0o775), os.WriteFile(draft, []byte(source), 0o664)); err != nil {
		return err
	}
	if _, err := os.Lstat(s.config.Path(file)); !errors.Is(err, fs.ErrNotExist) {
		return fs.ErrExist
	}
	return os.Rename(draft, s.config.Path(file))
}
