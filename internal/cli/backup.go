package cli

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"tandem/internal/backup"
)

func (in *invocation) backupCommand() *cobra.Command {
	return &cobra.Command{Use: "backup [FILE.tar.gz]", Short: "Save the workspace and its store, even while serving", Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			workspace, err := in.openHere()
			if err != nil {
				return err
			}
			target, err := filepath.Abs(append(args, time.Now().Format(backup.NameLayout))[0])
			if err != nil {
				return err
			}
			result, err := workspace.Console().Backup(command.Context(), target)
			if err != nil {
				return err
			}
			return in.show(result, lines(fmt.Sprintf("Saved %d files in %s, with the store as %s.", result.Files, result.File, result.Store)))
		}}
}
