package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// withEndOfFlags marks where the flags end in a list of thousands of names, which cobra would
// otherwise copy six times in its search for the command.
func withEndOfFlags(args []string) []string {
	const long, pastCommand = 1000, 8
	if len(args) < long || slices.Contains(args, "--") {
		return args
	}
	plain := len(args)
	for plain > 0 && !strings.HasPrefix(args[plain-1], "-") {
		plain--
	}
	if at := plain + pastCommand; at < len(args) {
		return slices.Concat(args[:at], []string{"--"}, args[at:])
	}
	return args
}

// withNumbers copies a command line so that, among free text, a negative number is not taken for a flag.
func withNumbers(root *cobra.Command, args []string) []string {
	args = append([]string{}, args...)
	command, _, _ := root.Find(args) // executing it says what is wrong
	if !slices.Contains([]string{"TEXT", "GOAL", "WORDS"}, nounOf(command, 0)) {
		return args
	}
	for i := 1; i < len(args); i++ {
		number := strings.TrimLeft(args[i], "-.")
		if strings.HasPrefix(args[i], "-") && strings.IndexAny(number, "0123456789") == 0 && !strings.HasPrefix(args[i-1], "--") {
			args[i] = " " + args[i]
		}
	}
	return args
}
