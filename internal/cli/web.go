package cli

import (
	"github.com/spf13/cobra"

	"tandem/internal/fault"
	"tandem/internal/server"
)

// orInBrowser gives the demo --web, which serves the workspace that it has opened instead of chatting.
func (in *invocation) orInBrowser(demo *cobra.Command) {
	web := demo.Flags().Bool("web", false, "serve the web console, and print a link that logs in")
	listen := demo.Flags().String("listen", "", "with --web, the address (default: 127.0.0.1:8750)")
	chat := demo.RunE
	demo.RunE = func(command *cobra.Command, args []string) error {
		if !*web && *listen != "" {
			return fault.Usage.New("--listen needs --web")
		}
		if !*web {
			return chat(command, args)
		}
		if *listen != "" {
			in.app.Config.Server.Listen = *listen
		}
		if err := in.app.Config.Server.Validate(); err != nil {
			return fault.Usage.New("%w", err)
		}
		ctx, stop := untilSignalled(command.Context())
		defer stop()
		s, err := server.Listen(ctx, in.app, command.Root().Version, in.logger())
		if err != nil {
			return err
		}
		link := s.LoginLink
		if link == "" {
			if link, err = s.NewLoginLink(ctx); err != nil {
				return err
			}
		}
		text := lines("The simulated ring keeps its state in "+in.app.Config.Dir+". Ctrl-C ends the demo.", "Open this link, which logs one browser in:", link)
		if err := in.show(map[string]string{"url": s.URL, "login": link}, text); err != nil {
			stop()
		}
		return s.Serve(ctx)
	}
}
