package main

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/internal/version"
)

func init() { register(groupOther, "version", newVersionCommand) }

type build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func newVersionCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  hepor version",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			this := build{Version: version.String(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			return report(cmd, this, func(out *sheet) { out.line("hepor %s (%s, %s)", this.Version, this.Go, this.Platform) })
		},
	})
}
