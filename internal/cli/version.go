package cli

import (
	"runtime/debug"

	"github.com/spf13/cobra"
)

// release is set by the linker in a release archive.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); release == "" && ok && info.Main.Version != "" {
		return info.Main.Version
	}
	if release == "" {
		return "(devel)"
	}
	return release
}

func (p *program) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return p.Result(struct {
				Version string `json:"version"`
			}{version()}, func() { p.Say("backfiller %s", version()) })
		},
	}
}
