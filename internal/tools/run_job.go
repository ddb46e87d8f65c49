package tools

import (
	"context"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"

	"tandem/internal/agent"
	"tandem/internal/compute"
	"tandem/internal/compute/job"
	"tandem/internal/userfile"
)

// RunJobs gives a tool for each kind of job.
func RunJobs(workspace string) (all []agent.Tool) {
	for _, kind := range compute.Kinds() {
		properties := map[string]*jsonschema.Schema{}
		if kind.Molecular {
			properties["file"] = &jsonschema.Schema{Type: "string", Description: "in place of xyz, the path of an .xyz, .mol or .sdf file in the workspace"}
		}
		for _, o := range kind.Options() {
			properties[o.Name] = &jsonschema.Schema{Type: o.Type, Description: o.Doc}
		}
		all = append(all, agent.Define("run_"+kind.Name, kind.About+".",
			func(_ context.Context, call agent.Call, payload map[string]any) (agent.Output, error) {
				return runJob(call, kind, payload, workspace)
			}, func(s *jsonschema.Schema) { s.Properties = properties }).OnDemand(kind.About))
	}
	return all
}

func runJob(call agent.Call, kind job.Kind, payload map[string]any, workspace string) (agent.Output, error) {
	var unread error
	if file, given := payload["file"].(string); given && kind.Molecular {
		unread = readMolecule(payload, file, workspace)
	}
	spec, err := compute.JobRequest{Kind: kind.Name, Payload: payload}.Spec()
	// Once the run exists, its result must reach the model whatever has become of the file.
	if !call.Started && unread != nil {
		return agent.Output{}, unread
	} else if !call.Started && err != nil {
		return agent.Output{}, err
	}
	r, err := call.Start(spec)
	if err != nil {
		return agent.Output{}, err
	}
	output := Outcome(r)
	for _, name := range kind.Scalars {
		if value, given := r.Scalars[name]; given {
			output.Summary += fmt.Sprintf(" %s is %v.", name, value)
		}
	}
	return output, nil
}

func readMolecule(payload map[string]any, file, workspace string) error {
	if delete(payload, "file"); file == "" {
		return nil
	}
	if text, _ := payload["xyz"].(string); text != "" {
		return agent.BadArguments.New("give either file or xyz")
	}
	path, err := namedFile(workspace, file, ".xyz", ".mol", ".sdf")
	if err != nil {
		return err
	}
	if payload["name"] == nil {
		payload["name"] = file
	}
	payload["xyz"], err = userfile.Read(path, 1)
	return err
}
