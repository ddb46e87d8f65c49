package tools

import (
	"context"
	"fmt"

	"tandem/internal/agent"
	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/restore"
)

// ReadSnapshots lists the workspace's snapshots, or compares one.
func ReadSnapshots(shelf restore.Shelf) agent.Tool {
	return agent.Define("read_snapshots", "With no file, list the saved snapshots. With one, list how it differs from the machine now, or from another.",
		func(ctx context.Context, _ agent.Call, a struct {
			File string `json:"file,omitempty" jsonschema:"A snapshot's path in the workspace."`
			With string `json:"with,omitempty" jsonschema:"Another snapshot."`
		}) (agent.Output, error) {
			if a.File == "" {
				all, err := shelf.List()
				return agent.Output{Summary: fmt.Sprintf("Snapshots, newest first: %d.", len(all)), Data: all, Blocks: []block.Block{restore.ShelfTable(all)}}, err
			}
			compared, err := shelf.Compare(ctx, restore.Comparing{File: a.File, With: a.With})
			return agent.Output{Summary: compared.Summary(), Data: compared.Differences, Blocks: compared.Blocks()}, err
		}).ReadOnly().OnDemand("list or compare snapshots")
}

// SaveSnapshot saves settings in a new file of the workspace.
func SaveSnapshot(shelf restore.Shelf) agent.Tool {
	return agent.Define("save_snapshot", "Save the present settings as a new snapshot, which restore_snapshot can write back.",
		func(ctx context.Context, call agent.Call, a struct {
			Name     string        `json:"name" jsonschema:"Letters, digits, - and _."`
			Comment  string        `json:"comment,omitempty"`
			Channels channel.Names `json:"channels,omitempty" jsonschema:"By default every setting."`
		}) (agent.Output, error) {
			if err := call.Permitted(); err != nil {
				return agent.Output{}, err
			}
			saved, err := shelf.Save(ctx, call.By, restore.Saving{Name: a.Name, Comment: a.Comment, Channels: a.Channels})
			return agent.Output{Summary: saved.Summary(), Warnings: saved.Warnings, Blocks: []block.Block{block.OfLines("", saved.Summary())}}, err
		}).OnDemand("save the present settings")
}
