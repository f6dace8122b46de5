package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/internal/yamlfile"
	"github.com/heporcloud/hepor/protocol"
)

func newSettingsCommand() *cobra.Command {
	cmd := newSettingsShowCommand()
	cmd.Use, cmd.Short = "settings", "Show or change the cluster's policies"
	cmd.Example = "  hepor settings\n  hepor settings set mode=act"
	cmd.AddCommand(newSettingsShowCommand(), &cobra.Command{
		Use:   "set KEY=VALUE...",
		Short: "Change settings, all of them or none",
		Long:  `Set takes the keys that "hepor settings" shows, with values as in YAML. An empty value clears a key.`,
		Example: "  hepor settings set mode=act spares=2\n" +
			"  hepor settings set time_zone=Europe/Berlin 'keep_awake=mon-fri 08:00-18:00'\n" +
			"  hepor settings set 'budgets=[{watts: 6000}, {group: rack2, watts: 2500}]'",
		Args: cobra.MinimumNArgs(1),
		RunE: cli.Connected(setSettings),
	})
	return cmd
}

func newSettingsShowCommand() *cobra.Command {
	return console.WithJSON(&cobra.Command{
		Use:     "show",
		Short:   "Show the settings",
		Example: "  hepor settings show --json",
		Args:    cobra.NoArgs,
		RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			settings, err := c.Settings(cmd.Context())
			if err != nil {
				return err
			}
			text, err := yaml.Marshal(settings)
			if err != nil {
				return err
			}
			return console.Report(cmd, settings, func(out *console.Table) {
				for line := range strings.Lines(string(text)) {
					out.Row(strings.TrimSuffix(line, "\n"))
				}
			})
		}),
	})
}

func setSettings(cmd *cobra.Command, c *client.Client, args []string) error {
	settings, err := c.Settings(cmd.Context())
	if err != nil {
		return err
	}
	for _, assignment := range args {
		key, value, found := strings.Cut(assignment, "=")
		if !found {
			return cli.UsageError(cmd, fmt.Errorf("%q has no value; write KEY=VALUE", assignment))
		}
		if err := yamlfile.Set(&settings, key, value); err != nil {
			return err
		}
	}
	settings.Mode = protocol.Mode(strings.ToLower(string(settings.Mode)))
	if err := c.SetSettings(cmd.Context(), settings); err != nil {
		return err
	}
	warnOfEmptyGroups(cmd, c, settings.Budgets)
	return nil
}

// warnOfEmptyGroups catches a mistyped group, whose budget would limit nothing. It is no error, since hosts may follow.
func warnOfEmptyGroups(cmd *cobra.Command, c *client.Client, budgets []protocol.Budget) {
	if len(budgets) == 0 {
		return
	}
	hosts, err := c.Hosts(cmd.Context())
	if err != nil {
		return // the settings are stored all the same
	}
	for _, budget := range budgets {
		member := func(host protocol.Host) bool { return slices.Contains(host.Config.Groups, budget.Group) }
		if budget.Group != "" && !slices.ContainsFunc(hosts, member) {
			console.Progress(cmd, `no host is in the group %q, so its budget limits nothing; see "hepor host set --groups"`,
				budget.Group)
		}
	}
}
