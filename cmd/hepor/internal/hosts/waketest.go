package hosts

import (
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

// testResult is the end of one host's wake test.
type testResult struct {
	Name protocol.HostName `json:"name"`
	protocol.HostTest
}

func newHostTestCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:   "test NAME...",
		Short: "Prove that hosts can be put to sleep and woken",
		Long: "Test really shuts an empty host down and wakes it again, in advise mode too, and waits for the result.\n" +
			"Hepor puts no host to sleep by itself that has not passed. Be ready to press the power button.",
		Example: "  hepor host test rack2-07",
		Args:    cobra.MinimumNArgs(1),
	})
	noWait := cmd.Flags().Bool("no-wait", false, `only start the test; "hepor host show" gives the result`)
	results := []testResult{}
	test := startThenAwait(func(cmd *cobra.Command, c *client.Client, host *protocol.Host) error {
		return c.StartTest(cmd.Context(), host.Name)
	}, func() bool { return !*noWait }, func(host *protocol.Host) (string, error) {
		if host.Test.Stage != "" {
			return "waiting for it to " + string(host.Test.Stage), nil
		}
		results = append(results, testResult{Name: host.Name, HostTest: host.Test})
		if !host.Test.Passed {
			return "", protocol.Conflict.Errorf("%s failed its wake test: %s", host.Name, host.Test.Failure)
		}
		if !host.Config.Sleep {
			console.Progress(cmd, `%s stays on until "hepor host set %s --sleep"`, host.Name, host.Name)
		}
		return "", nil
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		failure := test(cmd, args)
		if err := console.Report(cmd, results, func(out *console.Table) {
			for _, result := range results {
				if result.Passed {
					out.Line("%s passed", result.Name)
				}
			}
		}); err != nil {
			return err
		}
		return failure
	}
	return cmd
}
