package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func init() { hostCommands = append(hostCommands, newHostShowCommand) }

func newHostShowCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:     "show NAME",
		Short:   "Show all that is known of a host",
		Example: "  hepor host show rack2-07",
		Args:    cobra.ExactArgs(1),
		RunE: forHosts(func(cmd *cobra.Command, _ *client.Client, host *protocol.Host) error {
			return report(cmd, host, func(out *sheet) {
				showHostState(out, host)
				showHostConfig(out, host)
				showEnergy(out, &host.Energy, host.Energy.Advised != 0)
			})
		}),
	})
}

func showHostState(out *sheet, host *protocol.Host) {
	watts, source := wattsWords(host)
	out.row("name:", host.Name)
	out.row("power:", fmt.Sprintf("%s since %s", powerWords(host), clock(host.Since)))
	for _, note := range hostNotes(host) {
		out.row("note:", note)
	}
	out.row("watts:", fmt.Sprintf("%s (%s)", watts, source))
	if host.Cap > 0 {
		out.row("cap:", host.Cap)
	}
	if host.Cores == 0 {
		return
	}
	out.row("agent:", fmt.Sprintf("%s, version %s, limits %s", host.Agent, host.Version, host.Limits))
	out.row("hardware:", fmt.Sprintf("%s (%s), %v at %d MHz", host.Model, kindWords(host),
		protocol.Resources{CPU: host.Cores, Memory: host.Memory, GPUs: host.GPUs, FPGAs: host.FPGAs}, host.MHz))
	out.row("tasks:", fmt.Sprintf("%d, holding %v", host.Tasks, host.Reserved))
	if stats := host.Stats; stats != nil {
		out.row("load:", fmt.Sprintf("%.0f%%, %v of memory in use, %v of disk free, heat %.2f",
			100*stats.Load, stats.MemoryUsed, stats.DiskFree, host.Heat))
	}
	if conditions := &host.Conditions; len(conditions.Blockers) > 0 {
		out.row("in use by:", joined(conditions.Blockers))
	}
	if foreign := host.Conditions.Foreign; foreign.CPU > 0 {
		out.row("foreign load:", foreign)
	}
}

func showHostConfig(out *sheet, host *protocol.Host) {
	config, control, model := &host.Config, &host.Config.Control, &host.PowerModel
	out.row("switch:", orBlank(strings.Join(strings.Fields(
		fmt.Sprint(control.Driver, " ", control.URL, " ", control.System, " ", control.MAC)), " ")))
	if control.Username != "" {
		out.row("BMC user:", fmt.Sprintf("%s (password stored: %s)", control.Username, yesNo(host.HasPassword)))
	}
	out.row("may sleep:", yesNo(config.Sleep))
	out.row("wake test:", testWords(host))
	out.rowsIfSet([][2]string{
		{"fingerprint:", orBlank(control.Fingerprint)}, {"keep awake:", joined(config.KeepAwake)},
		{"labels:", joined(config.Labels)}, {"groups:", joined(config.Groups)}, {"mounts:", joined(config.Readiness.Mounts)},
		{"health script:", orBlank(config.Readiness.Script)}, {"login host:", orBlank(config.Login)},
		{"ignores:", joined(config.Ignore)},
	})
	if desktop := config.Desktop; desktop != nil {
		out.row("desktop:", fmt.Sprintf("idle after %v, hours %s", desktop.IdleAfter, joined(desktop.Hours)))
	}
	out.row("curve:", fmt.Sprintf("%s from idle to full load (%s)", joined(model.Watts), host.CurveOrigin))
	out.row("off:", model.OffWatts)
	out.row("boot:", fmt.Sprintf("%s at %v", model.Boot.Time.About(), model.Boot.Watts))
	out.row("shutdown:", fmt.Sprintf("%s at %v", model.Shutdown.Time.About(), model.Shutdown.Watts))
}

func testWords(host *protocol.Host) string {
	switch test := &host.Test; {
	case test.Stage != "":
		return "running; waiting for the host to " + string(test.Stage)
	case test.Passed:
		return "passed " + clock(test.Ended)
	case test.Failure != "":
		return fmt.Sprintf("failed %s: %s", clock(test.Ended), test.Failure)
	case host.Emulated && (host.BMCVerified || !host.Config.Control.Driver.Senses()):
		return "not needed for an emulated host"
	default:
		return "not run"
	}
}
