package hosts

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

// hostCondition examines a host, and returns what is still awaited, or "" once the condition holds. An error means that
// it can no longer come true.
type hostCondition func(*protocol.Host) (waiting string, err error)

// awaitHost waits until a host meets a condition, and prints on stderr what it waits for.
func awaitHost(ctx context.Context, cmd *cobra.Command, c *client.Client, name protocol.HostName,
	condition hostCondition,
) (protocol.Host, error) {
	var failure error
	var last string
	why := console.NewProgressPrinter(cmd, string(name))
	host, err := cli.Retrying(cmd, c).WatchHost(ctx, name, func(host protocol.Host) bool {
		last, failure = condition(&host)
		why.Print(last)
		return last == ""
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("gave up on %s: %s", name, last)
	}
	return host, errors.Join(err, failure)
}

// awaitHosts waits for each host in turn, and returns all that went wrong.
func awaitHosts(cmd *cobra.Command, c *client.Client, names []protocol.HostName, condition hostCondition) error {
	var failures []error
	for _, name := range names {
		_, err := awaitHost(cmd.Context(), cmd, c, name, condition)
		failures = append(failures, err)
		if cmd.Context().Err() != nil {
			return cmd.Context().Err()
		}
	}
	return errors.Join(failures...)
}

// startThenAwait makes a RunE that starts something on all chosen hosts, and then, if wanted, waits for those on which
// it started.
func startThenAwait(start func(*cobra.Command, *client.Client, *protocol.Host) error, wanted func() bool,
	condition hostCondition,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		var started []protocol.HostName
		var cluster *client.Client
		err := forHosts(func(cmd *cobra.Command, c *client.Client, host *protocol.Host) error {
			err := start(cmd, c, host)
			cluster = c
			if err == nil {
				started = append(started, host.Name)
			}
			return err
		})(cmd, args)
		if !wanted() {
			return err
		}
		return errors.Join(err, awaitHosts(cmd, cluster, started, condition))
	}
}

func hostIsUp(host *protocol.Host) (string, error) {
	switch {
	case host.Agent == protocol.AgentLive && (host.Power == protocol.PowerOn || host.Power == protocol.PowerUnknown):
		return "", nil
	case host.Fault != "":
		return "", protocol.Conflict.Errorf("%s did not wake: %s", host.Name, host.Fault)
	case host.Power == protocol.PowerBooting: // also if the hold was shorter than the boot
		return "booting, about " + host.PowerModel.Boot.Time.About(), nil
	case host.Hold == nil || host.Hold.Goal != protocol.PowerOn:
		return "", protocol.Conflict.Errorf("%s is %s, and no longer held on", host.Name, host.Power)
	case host.BMCFailure != "":
		return "its BMC fails: " + host.BMCFailure, nil
	case host.Agent == protocol.AgentNotJoined && host.Power != protocol.PowerOff:
		return "", protocol.Conflict.Errorf("%s is held on, but has no agent to say when it is up", host.Name)
	case host.Power == protocol.PowerOn:
		return fmt.Sprintf("on, but its agent is %s", host.Agent), nil
	default:
		return "still " + string(host.Power), nil
	}
}

func hostIsEmpty(host *protocol.Host) (string, error) {
	if host.Tasks > 0 {
		return "waiting for " + english.Plural(host.Tasks, "task", "") + " to end or move", nil
	}
	return "", nil
}
