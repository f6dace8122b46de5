package root

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/internal/version"
)

type build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func newVersionCommand() *cobra.Command {
	return console.WithJSON(&cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  hepor version",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			this := build{Version: version.String(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			return console.Report(cmd, this, func(out *console.Table) {
				out.Line("hepor %s (%s, %s)", this.Version, this.Go, this.Platform)
			})
		},
	})
}
