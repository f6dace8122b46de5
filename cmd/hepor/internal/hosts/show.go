package hosts

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

func newHostShowCommand() *cobra.Command {
	return console.WithJSON(&cobra.Command{
		Use:     "show NAME",
		Short:   "Show all that is known of a host",
		Example: "  hepor host show rack2-07",
		Args:    cobra.ExactArgs(1),
		RunE: forHosts(func(cmd *cobra.Command, _ *client.Client, host *protocol.Host) error {
			return console.Report(cmd, host, func(out *console.Table) {
				showHostState(out, host)
				showHostConfig(out, host)
				console.ShowEnergy(out, &host.Energy, host.Energy.Advised != 0)
			})
		}),
	})
}

func showHostState(out *console.Table, host *protocol.Host) {
	watts, source := formatWatts(host)
	out.Row("name:", host.Name)
	out.Row("power:", fmt.Sprintf("%s since %s", formatPower(host), console.Time(host.Since)))
	for _, note := range hostNotes(host) {
		out.Row("note:", note)
	}
	out.Row("watts:", fmt.Sprintf("%s (%s)", watts, source))
	if host.Cap > 0 {
		out.Row("cap:", host.Cap)
	}
	if host.Cores == 0 {
		return
	}
	out.Row("agent:", fmt.Sprintf("%s, version %s, limits %s", host.Agent, host.Version, host.Limits))
	out.Row("hardware:", fmt.Sprintf("%s (%s), %v at %d MHz", host.Model, formatKind(host),
		protocol.Resources{CPU: host.Cores, Memory: host.Memory, GPUs: host.GPUs, FPGAs: host.FPGAs}, host.MHz))
	out.Row("tasks:", fmt.Sprintf("%d, holding %v", host.Tasks, host.Reserved))
	if stats := host.Stats; stats != nil {
		out.Row("load:", fmt.Sprintf("%.0f%%, %v of memory in use, %v of disk free, heat %.2f",
			100*stats.Load, stats.MemoryUsed, stats.DiskFree, host.Heat))
	}
	if conditions := &host.Conditions; len(conditions.Blockers) > 0 {
		out.Row("in use by:", console.Join(conditions.Blockers))
	}
	if foreign := host.Conditions.Foreign; foreign.CPU > 0 {
		out.Row("foreign load:", foreign)
	}
}

func showHostConfig(out *console.Table, host *protocol.Host) {
	config, control, model := &host.Config, &host.Config.Control, &host.PowerModel
	out.Row("switch:", console.OrBlank(strings.Join(strings.Fields(
		fmt.Sprint(control.Driver, " ", control.URL, " ", control.System, " ", control.MAC)), " ")))
	if control.Username != "" {
		out.Row("BMC user:", fmt.Sprintf("%s (password stored: %s)", control.Username, console.YesNo(host.HasPassword)))
	}
	out.Row("may sleep:", console.YesNo(config.Sleep))
	out.Row("wake test:", describeWakeTest(host))
	out.RowsIfSet([][2]string{
		{"fingerprint:", console.OrBlank(control.Fingerprint)}, {"keep awake:", console.Join(config.KeepAwake)},
		{"labels:", console.Join(config.Labels)}, {"groups:", console.Join(config.Groups)},
		{"mounts:", console.Join(config.Readiness.Mounts)},
		{"health script:", console.OrBlank(config.Readiness.Script)}, {"login host:", console.OrBlank(config.Login)},
		{"ignores:", console.Join(config.Ignore)},
	})
	if desktop := config.Desktop; desktop != nil {
		out.Row("desktop:", fmt.Sprintf("idle after %v, hours %s", desktop.IdleAfter, console.Join(desktop.Hours)))
	}
	out.Row("curve:", fmt.Sprintf("%s from idle to full load (%s)", console.Join(model.Watts), host.CurveOrigin))
	out.Row("off:", model.OffWatts)
	out.Row("boot:", fmt.Sprintf("%s at %v", model.Boot.Time.About(), model.Boot.Watts))
	out.Row("shutdown:", fmt.Sprintf("%s at %v", model.Shutdown.Time.About(), model.Shutdown.Watts))
}

func describeWakeTest(host *protocol.Host) string {
	switch test := &host.Test; {
	case test.Stage != "":
		return "running; waiting for the host to " + string(test.Stage)
	case test.Passed:
		return "passed " + console.Time(test.Ended)
	case test.Failure != "":
		return fmt.Sprintf("failed %s: %s", console.Time(test.Ended), test.Failure)
	case host.Emulated && (host.BMCVerified || !host.Config.Control.Driver.Senses()):
		return "not needed for an emulated host"
	default:
		return "not run"
	}
}
