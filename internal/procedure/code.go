package procedure

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"tandem/internal/machine/action"
	"tandem/internal/machine/envelope"
	"tandem/internal/python"
	"tandem/internal/run"
)

var (
	//go:embed signature.py
	signatureScript string
	//go:embed launch.py
	launchScript string
)

// parametersFile lies beside the code when it runs, and is kept with it.
const parametersFile = "parameters.json"

// parametersOf reads the signature of a procedure's run function, without running any of its code. The answer is remembered.
func (s *Shelf) parametersOf(ctx context.Context, file, code string) ([]Parameter, error) {
	var signature struct {
		Parameters []Parameter
		Error      string
	}
	memo := filepath.Join(s.runs.State, "procedures", fmt.Sprintf("%x.json", sha256.Sum256([]byte(signatureScript+code))))
	if text, err := os.ReadFile(memo); err == nil && json.Unmarshal(text, &signature) == nil {
		return signature.Parameters, nil
	}
	var answer bytes.Buffer
	if _, err := s.python.Ask(ctx, signatureScript, strings.NewReader(code), &answer); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(answer.Bytes(), &signature); err != nil {
		return nil, python.NoPython.New("one of the Python's packages prints when it starts: %s", err)
	}
	if signature.Error != "" {
		return nil, Bad.New("%s: %s", file, signature.Error)
	}
	// If this fails, Python is asked again next time.
	_ = errors.Join(os.MkdirAll(filepath.Dir(memo), 0o770), os.WriteFile(memo, answer.Bytes(), 0o664))
	return signature.Parameters, nil
}

func sealed(p *action.Procedure, function string) python.Sealed {
	files := map[string]string{}
	maps.Copy(files, p.Files)
	files[p.File()], files[parametersFile] = p.Code, spell(p.Parameters)
	return python.Sealed{Name: p.File(), Launcher: launchScript, Files: files, Args: []string{function, p.File(), parametersFile}}
}

// Declare implements plan.Procedures.
func (s *Shelf) Declare(ctx context.Context, p *action.Procedure) error {
	returned, err := s.python.Evaluate(ctx, sealed(p, "envelope"))
	if err != nil {
		return err
	}
	var answer struct {
		Envelope any
		Defaults map[string]any
	}
	if err = json.Unmarshal(returned, &answer); err == nil {
		p.Declared, err = action.DecodeDeclared(answer.Envelope)
	}
	if err != nil {
		return Bad.New("the envelope of %s: %w", p.File(), err)
	}
	if answer.Defaults != nil {
		maps.Copy(answer.Defaults, p.Parameters)
		p.Parameters = answer.Defaults
	}
	if len(p.Declared.Channels) == 0 { // nobody is asked about it, so it gets no more than a script does
		p.Declared.MaxTime = min(p.Declared.MaxTime, envelope.Seconds(s.config.Sandbox.Timeout.Seconds()))
	}
	return nil
}

// Launch implements plan.Procedures.
func (s *Shelf) Launch(ctx context.Context, p *action.Procedure, within *run.Active) (action.Program, error) {
	return s.python.Drive(ctx, sealed(p, "run"), python.Driving{Within: within, Approved: len(p.Declared.Channels) > 0})
}
