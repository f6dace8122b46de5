package hosts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobclient"
	"github.com/heporcloud/hepor/protocol"
)

// maintenance is one run of "hepor host maintain".
type maintenance struct {
	cmd                   *cobra.Command
	client                *client.Client
	command               []string
	atOnce                int
	reboots               bool
	timeLimit, rebootWait protocol.Duration
	// printing keeps the hosts' outputs from interleaving.
	printing sync.Mutex
}

func newHostMaintainCommand() *cobra.Command {
	cmd := orAllHosts(&cobra.Command{
		Use:   "maintain (NAME... | --all) [flags] -- COMMAND [ARG...]",
		Short: "Run a command on hosts, a few at a time, waking and draining each",
		Long: "Maintain drains a host, wakes it, waits for its tasks to end, runs the command as your Unix account,\n" +
			"and restores the drain and hold that it had before. The command may reboot the host.\n" +
			"After a failure no further host is begun, and the one that failed stays drained and on.",
		Example: "  hepor host maintain --all --at-once 4 -- sh -c 'apt-get update && apt-get -y upgrade'\n" +
			"  hepor host maintain rack2-07 --reboots -- systemctl reboot",
	})
	m := &maintenance{cmd: cmd, rebootWait: protocol.Duration(20 * time.Minute)}
	cmd.Flags().IntVar(&m.atOnce, "at-once", 2, "how many hosts to take out of service together")
	cmd.Flags().BoolVar(&m.reboots, "reboots", false, "the command asks for a reboot and returns; wait for that reboot")
	cmd.Flags().Var(cli.TextFlag(&m.rebootWait, "duration"), "reboot-wait", "how long a reboot may take")
	cmd.Flags().Var(cli.TextFlag(&m.timeLimit, "duration"), "time-limit", "end the command after this long")
	cmd.RunE = cli.Connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
		dash := cmd.ArgsLenAtDash()
		if dash < 0 || dash == len(args) || m.atOnce < 1 {
			return cli.UsageError(cmd, errors.New("give the command after --, and an --at-once of at least 1"))
		}
		hosts, err := chosenHosts(cmd, c, args[:dash])
		if err != nil {
			return err
		}
		if dash == 0 { // somebody may be repairing a host that is held off
			hosts = slices.DeleteFunc(hosts, func(host protocol.Host) bool {
				heldOff := host.Hold != nil && host.Hold.Goal != protocol.PowerOn && host.Power != protocol.PowerOn
				if heldOff {
					console.Progress(cmd, "%s: left out, as it is held: %s", host.Name, host.Hold.Cause)
				}
				return heldOff
			})
		}
		m.client, m.command = cli.Retrying(cmd, c), args[dash:]
		return m.run(hosts)
	})
	return cmd
}

func (m *maintenance) run(hosts []protocol.Host) error {
	// A failure cancels preparing, which stops the hosts whose command has not begun. Running commands are left to end.
	group, preparing := errgroup.WithContext(m.cmd.Context())
	group.SetLimit(m.atOnce)
	failures, reached := make([]error, len(hosts)), make([]bool, len(hosts))
	for i, host := range hosts {
		group.Go(func() error {
			if preparing.Err() != nil {
				return nil
			}
			reached[i], failures[i] = m.maintain(preparing, host.Name)
			if failures[i] != nil {
				failures[i] = fmt.Errorf("maintain %s: %w", host.Name, failures[i])
			}
			return failures[i]
		})
	}
	_ = group.Wait() // failures has them all
	var missed []protocol.HostName
	for i, host := range hosts {
		if !reached[i] {
			missed = append(missed, host.Name)
		}
	}
	err := errors.Join(failures...)
	if len(missed) > 0 {
		return errors.Join(err, fmt.Errorf("the command was not run on %s", console.Join(missed)))
	}
	return err
}

// maintain runs the command on one host, and reports whether it got that far. If the command fails, the host stays
// drained and on.
func (m *maintenance) maintain(preparing context.Context, name protocol.HostName) (ran bool, err error) {
	before, err := m.client.Host(m.cmd.Context(), name)
	if err != nil {
		return false, err
	}
	if before.Cores == 0 {
		return false, errors.New("its agent has never reported")
	}
	ready, err := m.prepare(preparing, &before)
	var id protocol.JobID
	if err == nil {
		id, err = m.client.Submit(m.cmd.Context(), protocol.JobSpec{
			Name: "maintain " + string(name), Command: m.command, Cores: min(protocol.Core, ready.Cores),
			Exclusive: true, TimeLimit: m.timeLimit, Retries: new(0), Workdir: "/",
			Arch: []protocol.Arch{ready.Arch}, Hosts: []protocol.HostName{name}, Maintenance: true,
		})
	}
	if err != nil {
		if preparing.Err() != nil {
			err = nil
		}
		return false, errors.Join(err, m.restore(&before, ready.Fault != ""))
	}
	if err := m.await(id, &ready); err != nil {
		return true, fmt.Errorf(`%w; it stays drained and on until "hepor host resume %s"`, err, name)
	}
	return true, m.restore(&before, false)
}

const maintenanceCause = "maintenance"

// prepare drains a host and holds it on. It returns the host once it is up and empty.
func (m *maintenance) prepare(ctx context.Context, before *protocol.Host) (ready protocol.Host, err error) {
	if before.Drain == "" {
		if err := m.client.Drain(m.cmd.Context(), before.Name, maintenanceCause); err != nil {
			return ready, err
		}
	}
	hold := protocol.HoldRequest{Goal: protocol.PowerOn, Cause: maintenanceCause}
	if err := m.client.Hold(m.cmd.Context(), before.Name, hold); err != nil {
		return ready, err
	}
	return awaitHost(ctx, m.cmd, m.client, before.Name, func(host *protocol.Host) (string, error) {
		if waiting, err := hostIsUp(host); waiting != "" || err != nil {
			return waiting, err
		}
		return hostIsEmpty(host)
	})
}

// shutdownExitCodes are those of a command that SIGHUP, SIGKILL or SIGTERM ended, as a shutdown does.
var shutdownExitCodes = []int{129, 137, 143}

// await waits for the command's job and prints its output. If the host is to reboot, or the job ended as a shutdown
// would end it, it then waits for the next boot.
func (m *maintenance) await(id protocol.JobID, host *protocol.Host) error {
	ctx, why := m.cmd.Context(), jobclient.WaitPrinter(m.cmd, id)
	console.Progress(m.cmd, "%s: running the command as job %d", host.Name, id)
	job, err := m.client.Wait(ctx, id, why.PrintJob)
	if err != nil {
		return fmt.Errorf("job %d is left to finish: %w", id, err)
	}
	m.printing.Lock()
	fmt.Fprintf(m.cmd.OutOrStdout(), "== %s ==\n", host.Name)
	err = m.client.Output(ctx, id, 0, jobclient.OutputOptions(m.cmd, id, false))
	m.printing.Unlock()
	if _, incomplete := errors.AsType[*client.IncompleteError](err); incomplete {
		err = nil // It has been reported on stderr, and is usual for a command that reboots its host.
	}

	cutShort := job.Outcome == protocol.Lost ||
		job.Outcome == protocol.Exited && slices.Contains(shutdownExitCodes, *job.ExitCode)
	switch {
	case err != nil:
		return err
	case cutShort:
		console.Progress(m.cmd, "%s: %s, which counts as done if the host is rebooting", host.Name,
			jobclient.DescribeEnd(job))
	case job.State != protocol.Succeeded:
		return errors.New(jobclient.DescribeEnd(job))
	case !m.reboots:
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, m.rebootWait.Std())
	defer cancel()
	_, err = awaitHost(ctx, m.cmd, m.client, host.Name, func(now *protocol.Host) (string, error) {
		if now.Boot == host.Boot || now.Agent != protocol.AgentLive {
			return "waiting for it to reboot", nil
		}
		return "", nil
	})
	return err
}

// restore gives a host its earlier drain and hold back, also after Ctrl-C. One that has just become faulty is left
// drained, since resuming it would hide the fault.
func (m *maintenance) restore(before *protocol.Host, faulty bool) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(m.cmd.Context()), time.Minute)
	defer cancel()
	if before.Drain == "" && !faulty {
		err = m.client.Resume(ctx, before.Name)
	} else {
		err = m.client.Release(ctx, before.Name)
	}
	if old := before.Hold; err == nil && old != nil && (old.Until.IsZero() || time.Until(old.Until) > time.Second) {
		hold := protocol.HoldRequest{Goal: old.Goal, Cause: old.Cause, Once: old.Once}
		if !old.Until.IsZero() {
			hold.For = protocol.Duration(time.Until(old.Until))
		}
		err = m.client.Hold(ctx, before.Name, hold)
	}
	switch {
	case err != nil:
		return fmt.Errorf("restore it: %w", err)
	case faulty:
		console.Progress(m.cmd, "%s: left drained", before.Name)
	default:
		console.Progress(m.cmd, "%s: restored", before.Name)
	}
	return nil
}
