package cli

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/catalog/epicsdb"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/report"
	"tandem/internal/ops"
	"tandem/internal/tools"
	"tandem/internal/userfile"
)

// names replaces each request file among a command's channels with those that it lists, and a "-" with
// those on standard input. readOnly holds the channels that request files list only as RO or RON.
func (in *invocation) names(args []string) (names []string, readOnly map[string]bool, err error) {
	readOnly = map[string]bool{}
	if args, err = in.piped(args); err != nil {
		return nil, nil, err
	}
	for _, argument := range args {
		requests, err := requested(argument)
		if err != nil {
			return nil, nil, err
		}
		for _, r := range requests {
			was, listed := readOnly[r.Channel]
			names, readOnly[r.Channel] = append(names, r.Channel), r.ReadOnly && (was || !listed)
		}
	}
	return names, readOnly, nil
}

// requested lists the channels of an argument such as "motor.req?P=X:". Any other argument is itself a channel.
func requested(argument string) ([]epicsdb.Request, error) {
	path, macros, _ := strings.Cut(argument, "?")
	isRequest := strings.HasSuffix(path, ".req")
	if strings.HasSuffix(path, ".REQ") { // which could also be a record's field
		_, missing := os.Stat(path)
		isRequest = missing == nil
	}
	if !isRequest {
		return []epicsdb.Request{{Channel: argument}}, nil
	}
	requests, err := epicsdb.ReadRequests(path, macros, func(path string) (string, error) { return userfile.Charset("").Read(path, 64) })
	if err == nil && len(requests) == 0 {
		err = fault.Usage.New("%s names no channel", path)
	}
	return requests, err
}

// piped replaces a "-" with the names on standard input, where # starts a comment line.
func (in *invocation) piped(args []string) ([]string, error) {
	at := slices.Index(args, "-")
	if at < 0 {
		return args, nil
	}
	text, err := userfile.ReadFrom(in.stdin, "standard input", 64)
	var piped []string
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			piped = slices.AppendSeq(piped, strings.FieldsSeq(line))
		}
	}
	if err == nil && len(piped) == 0 {
		err = fault.Usage.New("standard input names no channel")
	}
	return slices.Concat(args[:at], piped, args[at+1:]), err
}

func (in *invocation) getCommand() *cobra.Command {
	return in.command("get CHANNEL...", "Read channels, patterns or a .req file's channels afresh; - reads names from standard input", cobra.MinimumNArgs(1),
		func(ctx context.Context, service ops.Service, args []string) error {
			names, _, err := in.names(args)
			if err != nil {
				return err
			}
			readings, err := service.Get(ctx, names)
			if err != nil {
				return err
			}
			var blocks []block.Block
			if !in.json {
				blocks = append(blocks, report.Readings("", readings))
			}
			if err := in.show(readings, blocks...); err != nil {
				return err
			}
			if i := slices.IndexFunc(readings, func(r channel.Reading) bool { return r.Err != nil }); i >= 0 {
				return readings[i].Err
			}
			return nil
		})
}

func (in *invocation) findCommand() *cobra.Command {
	var search app.Search
	command := in.command("find WORDS...", "Search the catalog by words or a pattern", cobra.ArbitraryArgs, func(ctx context.Context, service ops.Service, args []string) error {
		if search.Text = strings.Join(args, " "); search.Limit < 1 {
			return fault.Usage.New("--limit must be 1 or more")
		}
		if search.Text == "" && search.Subsystem == "" && !search.Browse && !search.Families && !search.Refresh {
			return fault.Usage.New("say what to find")
		}
		found, err := service.Find(ctx, search)
		if err != nil {
			return err
		}
		if found.Warning != "" {
			in.console.Note("%s", found.Warning)
		}
		if found.Caveat != "" {
			in.console.Note("Warning: %s.", found.Caveat)
		}
		switch {
		case search.Browse:
			return in.show(found.Branches, tools.Branches(found.Branches))
		case search.Families:
			return in.show(found.Families, tools.Families(found.Families))
		case len(found.Hits) == 0:
			return in.show(found.Hits, lines("No channel matches."))
		}
		return in.show(found.Hits, tools.Hits(found.Hits))
	})
	flags := command.Flags()
	flags.IntVar(&search.Limit, "limit", 20, "the most results")
	flags.StringVar(&search.Subsystem, "subsystem", "", "only this subsystem")
	flags.BoolVar(&search.Families, "families", false, "group the channels that differ only in their numbers")
	flags.BoolVar(&search.Browse, "browse", false, "list how names go on from a prefix")
	flags.BoolVar(&search.Refresh, "refresh", false, "read the catalog's sources again")
	command.MarkFlagsMutuallyExclusive("families", "browse")
	return command
}
