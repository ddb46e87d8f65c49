package tools

import (
	"tandem/internal/agent"
	"tandem/internal/userfile"
)

// namedFile is the path of a workspace file that a model has named.
func namedFile(workspace, name string, endings ...string) (string, error) {
	path, err := userfile.Within(workspace, name, endings...)
	if err != nil {
		return "", agent.BadArguments.New("%w", err)
	}
	return path, nil
}
