package cli

import (
	"slices"
	"testing"
)

func TestALongListOfNamesKeepsItsFlagsAndNames(t *testing.T) {
	names := slices.Repeat([]string{"A:B"}, 2000)
	for _, line := range [][]string{
		slices.Concat([]string{"get", "--project", "p"}, names),
		slices.Concat([]string{"--project", "p", "get"}, names),
		slices.Concat([]string{"get"}, names[:1000], []string{"--project", "p"}, names[1000:]),
		slices.Concat([]string{"get"}, names, []string{"--project", "p"}),
		slices.Concat([]string{"get", "--project=p", "--"}, names),
	} {
		command, rest, err := Commands().Find(withEndOfFlags(line))
		if err == nil {
			err = command.ParseFlags(rest)
		}
		if project, _ := command.Flags().GetString("project"); err != nil || command.Name() != "get" || project != "p" || !slices.Equal(command.Flags().Args(), names) {
			t.Errorf("%q: %s for project %q with %d names: %v", line[:4], command.Name(), project, command.Flags().NArg(), err)
		}
	}
}
