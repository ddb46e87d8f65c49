package app

import (
	"context"
	"io"
	"path/filepath"

	"tandem/internal/coding"
	"tandem/internal/llm"
	"tandem/internal/run"
	"tandem/internal/sandbox"
)

// undoChange starts the way back from a run of the coding agent.
func (s Session) undoChange(ctx context.Context, subject run.Run, how Start) (run.Run, error) {
	var approvedBy *run.Person
	if how.Project = subject.Project; how.Approve {
		approvedBy = &s.By
	}
	return s.App.Runs.Submit(ctx, s.Spec(coding.UndoSpec(subject, approvedBy), how))
}

// largestAnswer bounds what a model's client may print.
const largestAnswer = 64 << 20

// startClient runs a provider's program on the host, to its end.
func (a *App) startClient(ctx context.Context, launch llm.Launch) (output []byte, started bool, err error) {
	if program := launch.Argv[0]; filepath.Base(program) != program {
		launch.Argv[0] = a.Config.Path(program)
	}
	process, err := a.host().Start(ctx, sandbox.Command{Argv: launch.Argv, Dir: launch.Dir, Env: launch.Env})
	if err != nil {
		return nil, false, err
	}
	defer process.Close()
	go func() {
		_, _ = io.WriteString(process, launch.Input) // if it stops reading, its status says why
		_ = process.CloseInput()
	}()
	if output, _ = io.ReadAll(io.LimitReader(process, largestAnswer)); len(output) == largestAnswer {
		return nil, true, sandbox.ProgramFailed.New("it printed more than %d MB", largestAnswer>>20)
	}
	return output, true, process.Wait()
}
