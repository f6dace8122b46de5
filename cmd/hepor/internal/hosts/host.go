package hosts

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/protocol"
)

func newHostCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "host",
		Short:   "Enrol, inspect, wake and maintain hosts",
		Example: "  hepor host show rack2-07\n  hepor host wake rack2-07 --for 2h",
	}
	for _, build := range hostCommands {
		child := build()
		if strings.Contains(child.Use, "NAME") {
			child.ValidArgsFunction = completeHosts
		}
		cmd.AddCommand(child)
	}
	return cmd
}

func completeHosts(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var choices []cobra.Completion
	if c, err := cli.Connect(); err == nil {
		hosts, _ := c.Hosts(cmd.Context()) // completion has no place for an error
		for _, host := range hosts {
			choices = append(choices, cobra.CompletionWithDesc(string(host.Name), string(host.Power)))
		}
	}
	return choices, cobra.ShellCompDirectiveNoFileComp
}

// hostName normalises a typed name: it drops the domain, and lowers the case.
func hostName(typed string) protocol.HostName {
	name, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(typed)), ".")
	return protocol.HostName(name)
}

// orAllHosts gives a command the flag --all, in place of its arguments.
func orAllHosts(cmd *cobra.Command) *cobra.Command {
	all := cmd.Flags().Bool("all", false, "every host")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if *all == (len(args) > 0 && cmd.ArgsLenAtDash() != 0) {
			return errors.New("give either the names of hosts or --all")
		}
		return nil
	}
	return cmd
}

// chosenHosts returns the named hosts, each once, or with no names all. A wrong name thus stops a command before it
// has changed anything.
func chosenHosts(cmd *cobra.Command, c *client.Client, names []string) ([]protocol.Host, error) {
	if len(names) == 0 {
		return c.Hosts(cmd.Context())
	}
	var hosts []protocol.Host
	seen := map[protocol.HostName]bool{}
	for _, typed := range names {
		name := hostName(typed)
		if err := name.Validate(); err != nil {
			return nil, err
		}
		if seen[name] {
			continue
		}
		host, err := c.Host(cmd.Context(), name)
		if err != nil {
			return nil, err
		}
		hosts, seen[name] = append(hosts, host), true
	}
	return hosts, nil
}

// forHosts makes a RunE that acts on each chosen host, going on past one that refuses.
func forHosts(act func(*cobra.Command, *client.Client, *protocol.Host) error) func(*cobra.Command, []string) error {
	return cli.Connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
		hosts, err := chosenHosts(cmd, c, args)
		failures := []error{err}
		for i := range hosts {
			if err := act(cmd, c, &hosts[i]); err != nil {
				failures = append(failures, err)
				if cli.AffectsAll(err) {
					break
				}
			}
		}
		return errors.Join(failures...)
	})
}
