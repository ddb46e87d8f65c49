// Package job is the contract between the runner of jobs and each kind of job.
package job

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/python"
	"tandem/internal/run"
	"tandem/internal/sandbox"
)

// EventProgress says what a job is doing. The data is a Progress.
const EventProgress = "job.progress"

// Progress is the step that a job has reached.
type Progress struct {
	Text string `json:"text"`
}

// Faults of every kind of job.
var (
	Bad       = fault.Define("job.bad", fault.Invalid, "`tandem jobs run KIND --help` lists a job's options.")
	NoProgram = fault.Define("job.no_program", fault.Failed, "Install the program on every host that runs jobs.")
	OverLimit = fault.Define("job.over_limit", fault.Failed, "Do less at a time, or raise the limit in tandem.toml's [jobs] table.")
)

// A Kind is one sort of calculation. Its command, its flags and its tool all follow from this.
type Kind struct {
	Name, About string
	// New returns a pointer to a struct with the defaults. Each field with a doc tag is an option.
	New func() Job
	// Scalars are the figures that a job may give, in the order of a summary's columns.
	Scalars []string
	// Molecular kinds have the options xyz, name, charge and uhf, and so can take files and batches.
	Molecular bool
}

// A Job is a payload, decoded. Its methods are called in this order, and Check also when it is submitted.
type Job interface {
	// Check refuses what is wrong without running anything, and says in a line what will be done.
	Check() (summary string, err error)
	// Prepare finds the programs, and puts them in the bench's view. It may return run.ErrWaiting.
	Prepare(ctx context.Context, b *Bench) error
	// Run fills in the run's outcome. It must be safe to repeat.
	Run(ctx context.Context, b *Bench) error
}

// An Option is a key of a payload, and a flag.
type Option struct {
	Name, Alias, Doc string
	Type             string // in JSON Schema's words
}

// Options lists the kind's options.
func (k Kind) Options() (options []Option) {
	for field := range reflect.TypeOf(k.New()).Elem().Fields() {
		if field.Tag.Get("doc") == "" {
			continue
		}
		o := Option{Alias: field.Tag.Get("alias"), Doc: field.Tag.Get("doc"), Type: "string"}
		o.Name, _, _ = strings.Cut(field.Tag.Get("json"), ",")
		switch reflect.Zero(field.Type).Interface().(type) {
		case bool:
			o.Type = "boolean"
		case int, *int:
			o.Type = "integer"
		case float64:
			o.Type = "number"
		}
		options = append(options, o)
	}
	return options
}

// A Bench is where one job is done: its run, and a sandbox around an empty folder.
type Bench struct {
	*run.Active
	Sandbox sandbox.Confined
	Config  *config.Config
	Python  *python.Runner
}

// Path is where a file of the work folder is.
func (b *Bench) Path(name string) string { return filepath.Join(b.Sandbox.Work, name) }

// Execute runs a program in the sandbox, and returns its exit status.
func (b *Bench) Execute(ctx context.Context, stdout, stderr io.Writer, argv ...string) (int, error) {
	confined := b.Sandbox
	confined.Argv, confined.Stdout, confined.Stderr = argv, stdout, stderr
	exit, err := confined.Run(ctx)
	return exit.Status, err
}

// Open reads a file that a program has left. No link leads out of the work folder.
func (b *Bench) Open(name string) (*os.File, error) { return os.OpenInRoot(b.Sandbox.Work, name) }

// Say tells watchers what the job is doing.
func (b *Bench) Say(text string) {
	_ = b.Emit(EventProgress, Progress{text}) // a lost store also ends the job's context
}

// Warn shows what a person should know before trusting the numbers.
func (b *Bench) Warn(warnings []string) {
	if len(warnings) > 0 {
		b.Blocks = append(b.Blocks, block.OfLines("Take care", warnings...))
	}
}
