package dev

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/simhost"
	"github.com/heporcloud/hepor/simhost/fleet"
)

func newSimhostCommand() *cobra.Command {
	var config simhost.Config
	var fleetFile string
	part := shard{number: 1, of: 1}
	cmd := &cobra.Command{
		Use:   "simhost --dir DIR",
		Short: "Run emulated hosts against a cluster",
		Long: "Runs a fleet's hosts, each a real agent behind a real Redfish, IPMI or Wake-on-LAN endpoint, and\n" +
			"enrols them in the cluster of your client file, which must be an administrator's. The same DIR resumes.\n\n" +
			"Tasks really run, on this machine. Those of a user without a Unix account run as you.",
		Example: "  hepor simhost --dir /tmp/room --fleet room.yaml --listen 192.0.2.7\n" +
			"  hepor simhost fault inject crash x86-1 --dir /tmp/room",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config.Dir == "" {
				return cli.UsageError(cmd, errors.New("the hosts need a folder"))
			}
			described := fleet.Dev()
			if fleetFile != "" {
				described, err = fleet.Load(fleetFile)
				if err != nil {
					return err
				}
			}
			all, err := described.Hosts(1)
			if err != nil {
				return err
			}
			config.Hosts = part.take(all)
			return runSite(cmd, config)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Dir, "dir", "", "the hosts' `folder`")
	flags.StringVar(&fleetFile, "fleet", "", "a fleet `file` (default: that of \"hepor dev\")")
	flags.Var(cli.TextFlag(&config.Listen, "ip"), "listen", "the address that the BMCs listen on (default 127.0.0.1)")
	flags.StringVar(&config.Advertise, "advertise", "", "the BMCs' `name` for the controllers (default --listen)")
	flags.Var(cli.TextFlag(&part, "K/N"), "shard", "run every Nth host from the Kth, to spread a fleet over N machines")
	cmd.AddCommand(newFaultCommand())
	return cmd
}

func runSite(cmd *cobra.Command, config simhost.Config) error {
	cluster, err := cli.Connect()
	if err != nil {
		return err
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	config.Agent, config.Log = []string{program, "agent"}, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	site, err := simhost.Start(config)
	if err != nil {
		return err
	}
	err = site.Enrol(cmd.Context(), cluster.Patient(func(cause error) {
		console.Progress(cmd, "waiting for the cluster: %v", cause)
	}))
	if err == nil {
		console.Progress(cmd, "ready, with %d emulated hosts; Ctrl-C cuts their power", len(config.Hosts))
		<-cmd.Context().Done()
	}
	return errors.Join(unlessInterrupted(cmd, err), site.Close())
}

// shard is a share of a fleet.
type shard struct{ number, of int }

func (s shard) String() string { return fmt.Sprintf("%d/%d", s.number, s.of) }

func (s *shard) UnmarshalText(text []byte) error {
	number, of, _ := strings.Cut(string(text), "/")
	s.number, _ = strconv.Atoi(number)
	s.of, _ = strconv.Atoi(of)
	if s.number < 1 || s.number > s.of || s.of > fleet.MaxHosts {
		return fmt.Errorf("%q is not a share such as 1/2 or 2/2", text)
	}
	return nil
}

func (s shard) take(all []fleet.Host) (taken []fleet.Host) {
	for i := s.number - 1; i < len(all); i += s.of {
		taken = append(taken, all[i])
	}
	return taken
}
