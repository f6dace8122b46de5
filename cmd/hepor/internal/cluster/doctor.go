package cluster

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/agent"
	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/doctor"
	"github.com/heporcloud/hepor/controller"
	"github.com/heporcloud/hepor/internal/version"
	"github.com/heporcloud/hepor/protocol"
)

func newDoctorCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:   "doctor",
		Short: "Look for the usual mistakes in the set-up",
		Long: "Doctor checks this machine's files, the controllers, the settings, the tariff and every host, and says how\n" +
			"to mend what it finds. It changes nothing. It exits with 1 if it finds a problem, and with 0 if it finds\n" +
			"only warnings and notes.",
		Example: "  hepor doctor\n  hepor doctor --json",
		Args:    cobra.NoArgs,
	})
	controllerFile := cmd.Flags().String("controller-config", cli.ControllerConfigFile,
		"check this `file`, if it is there")
	agentFile := cmd.Flags().String("agent-config", "/etc/hepor/agent.yaml", "check this `file`, if it is there")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		findings := doctor.Findings{}
		checkFiles(&findings, *controllerFile, *agentFile)
		if c, err := cli.Connect(); err != nil {
			findings.Add(doctor.Problem, "client-file", "docs/admin/install.md says where a client file comes from",
				"%v", err)
		} else if err := checkCluster(cmd.Context(), &findings, c); cmd.Context().Err() != nil {
			return cmd.Context().Err()
		} else if err != nil {
			check, fix := whyUnreachable(err)
			findings.Add(doctor.Problem, check, fix, "%v", err)
		}
		findings.Sort()
		if err := console.Report(cmd, findings, func(out *console.Table) { showFindings(out, findings) }); err != nil {
			return err
		}
		if slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Level == doctor.Problem }) {
			return cli.ExitCode(1)
		}
		return nil
	}
	return cmd
}

// checkFiles looks for mistakes in this machine's client file and configuration.
func checkFiles(findings *doctor.Findings, controllerFile, agentFile string) {
	if path, err := client.DefaultPath(); err == nil {
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 {
			findings.Add(doctor.Warning, "client-file-mode", console.ShellQuote([]string{"chmod", "600", path}),
				"others can open %s, and with it your token", path)
		}
	}
	config, controllerErr := controller.ReadConfig(controllerFile)
	_, agentErr := agent.ReadConfig(agentFile)
	for _, err := range []error{controllerErr, agentErr} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			findings.Add(doctor.Problem, "config-file", "mend it before the next start, which would fail", "%v", err)
		}
	}
	local := config.Listen == "" || strings.HasPrefix(config.Listen, "127.") ||
		strings.HasPrefix(config.Listen, "localhost")
	if controllerErr == nil && local && (config.Init || len(config.Join) > 0) {
		findings.Add(doctor.Warning, "loopback", "set listen: 0.0.0.0:7420 in "+controllerFile,
			"this machine's controller listens on loopback, where no other machine reaches it")
	}
}

func checkCluster(ctx context.Context, findings *doctor.Findings, c *client.Client) error {
	members, err := c.Members(ctx)
	if err != nil {
		return err
	}
	findings.ExamineMembers(members)
	cluster := doctor.Cluster{Version: version.String()}
	cluster.Status, err = c.Status(ctx)
	if err != nil {
		return err
	}
	var failures [5]error
	cluster.Me, failures[0] = c.Me(ctx)
	cluster.Settings, failures[1] = c.Settings(ctx)
	cluster.Tariff, failures[2] = c.Tariff(ctx, time.Time{}, 1)
	cluster.Hosts, failures[3] = c.Hosts(ctx)
	var usage protocol.Usage
	usage, failures[4] = c.Usage(ctx, "", time.Time{}, time.Time{}) // it ends at the leader's present
	if err := errors.Join(failures[:]...); err != nil {
		return err
	}
	cluster.Now, cluster.Skew = usage.Until, time.Since(usage.Until)
	findings.Examine(&cluster)
	return nil
}

// whyUnreachable returns the name of the finding, and its fix, for an error from the cluster.
func whyUnreachable(err error) (check, fix string) {
	refusal, _ := errors.AsType[*protocol.Error](err)
	switch {
	case refusal != nil && (refusal.Code == protocol.Unauthenticated || refusal.Code == protocol.Forbidden):
		return "token", `run "hepor login", or ask an administrator for a new client file`
	case errors.Is(err, client.ErrCertificate):
		return "certificate", "check this machine's clock; if that is right, the client file is another cluster's"
	case errors.Is(err, client.ErrNoDecision):
		return "no-leader", "start a majority of the controllers, and open their Raft ports to each other"
	default:
		return "unreachable", `see "systemctl status hepor-controller" there, its key "listen", and the firewall`
	}
}

func showFindings(out *console.Table, findings doctor.Findings) {
	if len(findings) == 0 {
		out.Line("Nothing is amiss.")
	}
	for _, finding := range findings {
		out.Row(finding.Level+":", strings.Join(strings.Fields(finding.Message), " "))
		out.Row("  fix:", finding.Fix)
	}
}
