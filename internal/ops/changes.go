package ops

import (
	"context"

	"tandem/internal/access"
	"tandem/internal/machine/changes"
	"tandem/internal/machine/restore"
)

// FindChanges compares settings with an earlier time.
var FindChanges = define(reads("POST /api/v1/changes", "find-changes", "See which settings differ from an earlier time, and who changed them"),
	func(ctx context.Context, s Session, in Document[changes.Query]) (changes.Report, error) {
		return s.Changes().Find(ctx, in.Body)
	})

// FindMoves lists the channels that moved around a time.
var FindMoves = define(reads("POST /api/v1/changes/around", "find-moves", "See which channels moved around a time"),
	func(ctx context.Context, s Session, in Document[changes.Around]) (changes.Moves, error) {
		return s.Changes().Moved(ctx, in.Body)
	})

// ListAlarms lists the channels that are in alarm.
var ListAlarms = define(reads("POST /api/v1/channels/alarms", "list-alarms", "See which channels are in alarm; with none named, ask all"),
	func(ctx context.Context, s Session, in Document[Channels]) (changes.Alarms, error) {
		return s.Changes().Alarms(ctx, in.Body.Channels)
	})

// ListSnapshots describes the workspace's snapshot files.
var ListSnapshots = define(reads("GET /api/v1/snapshots", "list-snapshots", "List the workspace's snapshots, newest first"),
	func(_ context.Context, s Session, _ Nothing) ([]restore.Shelved, error) { return s.Snapshots().List() })

// SaveSnapshot saves a new snapshot in the workspace.
var SaveSnapshot = define(Info{At: "POST /api/v1/snapshots", ID: "save-snapshot", Role: access.Agent, Tag: "machine", Says: "Save a snapshot in the workspace"},
	func(ctx context.Context, s Session, in Document[restore.Saving]) (restore.Shelved, error) {
		return s.Snapshots().Save(ctx, s.By, in.Body)
	})

// CompareSnapshots holds a snapshot of the workspace against the machine, or against another.
var CompareSnapshots = define(reads("GET /api/v1/snapshots/compare", "compare-snapshots", "Compare a snapshot with the machine, or with another"),
	func(ctx context.Context, s Session, in restore.Comparing) (restore.Comparison, error) {
		return s.Snapshots().Compare(ctx, in)
	})
