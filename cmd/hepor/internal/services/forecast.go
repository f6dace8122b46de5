package services

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/controller/orchestrator/autoscale"
	"github.com/heporcloud/hepor/protocol"
)

func newForecastCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:   "forecast SERVICE",
		Short: "Show a service's load, its forecast and its capacity",
		Long: "Forecast shows what a service is scaled by: the highest load in each step so far, what is expected in " +
			"the\nnext three, and what a replica can serve on each model of host. \"hepor events\" has each decision.",
		Example: "  hepor service forecast web\n  hepor service forecast 12 --since 7d --json",
		Args:    cobra.ExactArgs(1),
	})
	since := protocol.Duration(2 * time.Hour)
	cmd.Flags().Var(cli.TextFlag(&since, "duration"), "since", "how far back the history goes")
	return withAnyService(cmd, func(cmd *cobra.Command, c *client.Client, id protocol.JobID, _ []string) error {
		load, err := c.ServiceLoad(cmd.Context(), id, since.Std())
		if err != nil {
			return err
		}
		return console.Report(cmd, load, func(out *console.Table) { showServiceLoad(out, &load) })
	})
}

func showServiceLoad(out *console.Table, load *protocol.ServiceLoad) {
	out.Row("unit:", load.Unit)
	switch {
	case load.Load == nil:
		out.Row("load:", "unknown, until a healthy replica has reported it")
	case load.Capacity == 0:
		out.Row("load:", fmt.Sprintf("%v, of a capacity that is not known yet", autoscale.Load(*load.Load)))
	default:
		out.Row("load:", fmt.Sprintf("%v of a capacity of %v: %.0f%%, with a target of %.0f%%", autoscale.Load(*load.Load),
			autoscale.Load(load.Capacity), 100**load.Load/load.Capacity, 100*load.Target))
	}
	for _, model := range load.Models {
		out.Row("a replica:", fmt.Sprintf("%v on %s (%s)", autoscale.Load(model.Capacity), model.Model, model.Source))
	}
	if len(load.History)+len(load.Forecast) == 0 {
		out.Row("forecast:", fmt.Sprintf("none until the first step of %v has ended", load.Step))
		return
	}
	out.Row()
	out.Row("FROM", "PEAK", "FORECAST", "UPPER BOUND")
	for _, step := range load.History {
		out.Row(console.Time(step.Time), autoscale.Load(step.Peak), console.Blank, console.Blank)
	}
	for _, step := range load.Forecast {
		out.Row(console.Time(step.Time), console.Blank, autoscale.Load(step.Peak), autoscale.Load(step.Upper))
	}
}
