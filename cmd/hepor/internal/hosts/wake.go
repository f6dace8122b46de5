package hosts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/heporcloud/hepor/internal/backoff"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

func newHostWakeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wake NAME...",
		Short: "Wake hosts and keep them on for a while",
		Long: "Wake switches hosts on, waits until they are up, and keeps them on. Any user may, for up to a day.\n" +
			"With --proxy it then connects stdin and stdout to a port of the host, as ssh's ProxyCommand needs.",
		Example: "  hepor host wake rack2-07 --for 2h\n  ssh -o ProxyCommand='hepor host wake %h --proxy %p' rack2-07",
		Args:    cobra.MinimumNArgs(1),
	}
	span := protocol.Duration(time.Hour)
	cmd.Flags().Var(cli.TextFlag(&span, "duration"), "for", "how long to keep them on")
	noWait := cmd.Flags().Bool("no-wait", false, "return at once")
	port := cmd.Flags().Uint16("proxy", 0, "then connect to this `port` of the host")
	cmd.MarkFlagsMutuallyExclusive("no-wait", "proxy")
	wake := startThenAwait(func(cmd *cobra.Command, c *client.Client, host *protocol.Host) error {
		// Neither an ssh nor a second wake should cut somebody's hold short.
		heldOn := host.Hold != nil && host.Hold.Goal == protocol.PowerOn && host.Fault == ""
		return c.Hold(cmd.Context(), host.Name,
			protocol.HoldRequest{Goal: protocol.PowerOn, For: span, Modest: heldOn || *port != 0})
	}, func() bool { return !*noWait }, func(host *protocol.Host) (string, error) {
		if *port != 0 && host.Power == protocol.PowerOn {
			return "", nil // ssh must work even if the agent is down, to repair it
		}
		return hostIsUp(host)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case span <= 0:
			return errors.New(`--for must be more than 0; "hepor host hold --on" keeps a host on for good`)
		case *port == 0:
			return wake(cmd, args)
		case len(args) > 1:
			return errors.New("--proxy connects to one host")
		}
		retryFor := time.Minute // the agent may be up before sshd
		if err := wake(cmd, args); err != nil {
			console.Progress(cmd, "%v; trying to connect all the same", err) // the host may be on, and needed for repairs
			retryFor = 0
		}
		return proxy(cmd, net.JoinHostPort(args[0], strconv.Itoa(int(*port))), retryFor)
	}
	return cmd
}

// proxy joins stdin and stdout to a TCP port, until the other side closes it.
func proxy(cmd *cobra.Command, address string, retryFor time.Duration) error {
	const retryPause = 500 * time.Millisecond
	ctx, dialer, began := cmd.Context(), net.Dialer{Timeout: 10 * time.Second}, time.Now()
	conn, err := dialer.DialContext(ctx, "tcp", address)
	for err != nil && ctx.Err() == nil && time.Since(began) < retryFor {
		if _, unknown := errors.AsType[*net.DNSError](err); unknown {
			break
		}
		backoff.Sleep(ctx, retryPause)
		conn, err = dialer.DialContext(ctx, "tcp", address)
	}
	if err != nil {
		return fmt.Errorf("connect to %s: %w", address, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	go func() {
		_, _ = io.Copy(conn, cmd.InOrStdin()) // a broken connection ends the copy below too
		_ = conn.(*net.TCPConn).CloseWrite()
	}()
	_, err = io.Copy(cmd.OutOrStdout(), conn)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}
