package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobclient"
	"github.com/heporcloud/hepor/protocol"
)

// stepLoad keeps each given number of cores busy in turn. It needs nothing on the host but a shell.
const stepLoad = `#!/bin/sh
seconds=$1
shift
for cores in "$@"; do
	burners=
	while [ "$cores" -gt 0 ]; do
		while :; do :; done &
		burners="$burners $!"
		cores=$((cores - 1))
	done
	sleep "$seconds"
	[ -z "$burners" ] || kill $burners
	wait
done
`

func newHostCalibrateCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:   "calibrate NAME",
		Short: "Measure a host's power curve",
		Long: "Calibrate queues a job that has the host to itself and steps its load from idle to full, then fits a curve\n" +
			"to the measured watts. It waits its turn and ends nobody's task. The host needs a BMC or another meter.",
		Example: "  hepor host calibrate rack2-07\n  hepor host calibrate rack2-07 --step 2m",
		Args:    cobra.ExactArgs(1),
	})
	var step protocol.Duration
	cmd.Flags().Var(cli.TextFlag(&step, "duration"), "step", "how long to hold each load (default: five heartbeats)")
	cmd.RunE = forHosts(func(cmd *cobra.Command, c *client.Client, host *protocol.Host) error {
		fit, err := calibrate(cmd, c, host, step)
		if err != nil {
			return fmt.Errorf("calibrate %s: %w", host.Name, err)
		}
		if host.CurveOrigin == protocol.CurveTyped {
			console.Progress(cmd, `the curve that was typed in still counts; "hepor host set %s --watts ''" clears it`,
				host.Name)
		}
		return console.Report(cmd, fit, func(out *console.Table) {
			out.Row("LOAD", "WATTS")
			for i, watts := range fit.Watts {
				out.Row(fmt.Sprintf("%d%%", 100*i/(len(fit.Watts)-1)), watts)
			}
			out.Line("from %s", english.Plural(fit.Readings, "reading", ""))
		})
	})
	return cmd
}

func calibrate(cmd *cobra.Command, c *client.Client, host *protocol.Host, step protocol.Duration,
) (fit protocol.CurveFit, err error) {
	switch {
	case host.Cores == 0:
		return fit, errors.New("its agent has not reported yet")
	case host.Stats != nil && !host.WattsSource.Measured():
		return fit, fmt.Errorf(`its watts are not measured but %s; type a curve in with "hepor host set %s --watts"`,
			host.WattsSource, host.Name)
	}
	settings, err := c.Settings(cmd.Context())
	if err != nil {
		return fit, err
	}
	step = cmp.Or(step, 5*settings.Heartbeat)
	if step < 3*settings.Heartbeat {
		return fit, fmt.Errorf("--step must be at least three heartbeats, %v, for a reading to settle", 3*settings.Heartbeat)
	}
	levels := loadLevels(host.Cores)
	total := step * protocol.Duration(len(levels))
	id, err := c.Submit(cmd.Context(), protocol.JobSpec{
		Name: "calibrate " + string(host.Name), Script: stepLoad,
		Command: append([]string{strconv.FormatFloat(step.Std().Seconds(), 'f', -1, 64)}, levels...),
		Cores:   host.Cores, Exclusive: true, Estimate: total, Retries: new(0),
		Arch: []protocol.Arch{host.Arch}, Hosts: []protocol.HostName{host.Name}, Maintenance: true,
	})
	if err != nil {
		return fit, err
	}
	console.Progress(cmd, "job %d holds %d loads, for about %s in all", id, len(levels), total.About())
	why := jobclient.WaitPrinter(cmd, id)
	job, err := cli.Retrying(cmd, c).Wait(cmd.Context(), id, why.PrintJob)
	switch {
	case err != nil:
		return fit, jobclient.Abandon(cmd, c, id, err)
	case job.State != protocol.Succeeded:
		return fit, errors.New(jobclient.DescribeEnd(job))
	}
	return c.Fit(cmd.Context(), host.Name)
}

// loadLevels returns the whole numbers of cores that are nearest to each tenth of a host.
func loadLevels(capacity protocol.CPU) []string {
	const steps = 10
	var levels []string
	for i := range steps + 1 {
		levels = append(levels, strconv.Itoa(int(max(capacity.Cores(), 1)*float64(i)/steps+0.5)))
	}
	return slices.Compact(levels)
}
