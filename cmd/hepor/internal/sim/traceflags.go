package sim

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/simhost/trace"
)

// traceFlags gives a command the flags that say how to read a log, and returns the options that they fill.
func traceFlags(cmd *cobra.Command) *trace.Options {
	options, flags := &trace.Options{}, cmd.Flags()
	flags.StringVar(&options.Format, "trace-format", "",
		"the log's `format`: "+strings.Join(trace.Formats(), ", ")+" (default: recognise it)")
	flags.StringSliceVar(&options.Columns, "trace-columns", nil,
		"the `names` of the columns of sacct output that has no header, as in its --format")
	flags.StringVar(&options.DateOrder, "trace-date-order", "", "the `order` in dates such as 01/02/2024: dmy or mdy")
	flags.Var(cli.TextFlag(&options.Machine.CPU, "cores"), "trace-machine-cores",
		"the cores that 1.0 stands for in Google's log (default 16)")
	flags.Var(cli.TextFlag(&options.Machine.Memory, "size"), "trace-machine-memory",
		"the memory that 1.0 stands for in Google's and Alibaba's logs (default 32GiB)")
	return options
}
