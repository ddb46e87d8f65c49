package tools

import (
	"context"

	"tandem/internal/agent"
	"tandem/internal/agent/skills"
)

// LoadSkill returns the body of a skill in a folder, or one of its files.
func LoadSkill(folder string) agent.Tool {
	return agent.Define("load_skill", "Load the instructions of one of the skills that the prompt lists, before you follow it.",
		func(_ context.Context, _ agent.Call, a struct {
			Name string `json:"name"`
			File string `json:"file,omitempty" jsonschema:"One of its files, instead of the instructions."`
		}) (agent.Output, error) {
			all, err := skills.Load(folder)
			if err != nil {
				return agent.Output{}, err
			}
			skill, err := skills.Find(all, a.Name)
			if err != nil {
				return agent.Output{}, err
			}
			text, err := skill.Text(a.File)
			return agent.Output{Summary: "Loaded skill " + skill.Name + ".", Data: text}, err
		}).ReadOnly().OnlyIf(func() bool {
		all, err := skills.Load(folder)
		return len(all) > 0 || err != nil
	})
}
