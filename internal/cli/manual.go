package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/manual"
)

var notInManual = fault.Define("manual.not_found", fault.NotFound, "Try fewer words. `tandem manual` lists the pages.")

func (in *invocation) manualCommand() *cobra.Command {
	return &cobra.Command{Use: "manual [PAGE|WORDS...]", Short: "Read a page of the manual, or search it", RunE: func(_ *cobra.Command, args []string) error {
		words := strings.Join(args, " ")
		if text, found := manual.Page(words); found {
			return in.show([]manual.Section{{Page: words, Text: text}}, block.Block{Type: "text", Text: text})
		}
		found := manual.Search(words, 8)
		switch {
		case words == "":
			for _, page := range manual.Pages() {
				found = append(found, manual.Sections(page)[0])
			}
			return in.show(found, manual.Table("", found))
		case len(found) == 0:
			return notInManual.New("the manual has nothing on %.100q%s", words, fault.DidYouMean(words, manual.Pages()))
		}
		return in.show(found, block.Block{Type: "text", Text: "## " + found[0].Heading + "\n" + found[0].Text}, manual.Table("In the manual", found))
	}}
}
