// Package simhost runs emulated hosts. Each is a real agent process that runs real tasks, behind a real Redfish, IPMI
// or Wake-on-LAN endpoint that starts and stops it. Its size, watts and boot time come from a fleet file.
//
// It reaches a cluster only as an administrator's client would, and imports neither controller nor engine.
package simhost

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"

	"github.com/heporcloud/hepor/agent"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
	"github.com/heporcloud/hepor/simhost/internal/machine"
)

// maxHosts bounds a Site, in which each host that is on is a process.
const maxHosts = 256

// readyFile exists in a site's folder from the end of Enrol until Close, for scripts and health checks.
const readyFile = "simhost.ready"

// Config describes a Site.
type Config struct {
	// Dir holds the site's keys and addresses, and hosts/NAME for each host, with its agent's pid and log.
	Dir string
	// Hosts are at most 256.
	Hosts []fleet.Host
	// Agent is the command line that leads into agent.Main, such as {"/usr/bin/hepor", "agent"}.
	Agent []string
	// Listen is the address on which the BMCs listen, each on a port of its own. The default is 127.0.0.1.
	Listen netip.Addr
	// Advertise is the name or address by which controllers reach the BMCs. The default is Listen.
	Advertise string
	// Log defaults to slog.Default.
	Log *slog.Logger
}

// Site is a set of emulated hosts that share a subnet and a folder.
type Site struct {
	config Config
	record *record
	hosts  []*host
	// closers end the listeners, in order.
	closers []func() error
	lock    *flock.Flock
	// faultsMu orders changes of faults, which reach across the hosts of a BMC.
	faultsMu sync.Mutex
}

type host struct {
	fleet.Host
	system  *system
	machine *machine.Machine
	// bmc is nil for a host without one.
	bmc     *bmc
	control protocol.PowerControl
}

func (c *Config) validate() error {
	switch {
	case len(c.Hosts) > maxHosts:
		return fmt.Errorf(`emulate %d hosts: each is a process, and one folder takes at most %d; `+
			`"hepor sim" replays larger fleets`, len(c.Hosts), maxHosts)
	case c.Listen.IsUnspecified() && c.Advertise == "":
		return fmt.Errorf("BMCs that listen on %v need an address to advertise to the controllers", c.Listen)
	case c.Dir == "" || len(c.Agent) == 0:
		return errors.New("emulated hosts need a folder and an agent to run")
	}
	return nil
}

// Start starts the BMCs, and brings back the hosts that were on when the folder was last used. New hosts stay off until
// Enrol. After a run that was killed, the tasks that it left are adopted.
func Start(config Config) (*Site, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	config.Listen = cmp.Or(config.Listen, loopback)
	config.Advertise = cmp.Or(config.Advertise, config.Listen.String())
	config.Log = cmp.Or(config.Log, slog.Default())
	s := &Site{config: config}
	if err := s.start(); err != nil {
		return nil, errors.Join(fmt.Errorf("start the emulated hosts in %s: %w", config.Dir, err), s.Close())
	}
	return s, nil
}

func (s *Site) start() (err error) {
	s.config.Dir, err = filepath.Abs(s.config.Dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.config.Dir, 0o700); err != nil {
		return err
	}
	s.lock = flock.New(filepath.Join(s.config.Dir, "simhost.lock"))
	if locked, err := s.lock.TryLock(); !locked {
		return cmp.Or(err, errors.New("they are running already; stop them, or choose another folder"))
	}
	removeReady := func() error { return remove(filepath.Join(s.config.Dir, readyFile)) }
	if err := removeReady(); err != nil {
		return err
	}
	s.closers = append(s.closers, removeReady)
	s.record, err = openRecord(s.config.Dir, s.config.Hosts)
	if err != nil {
		return err
	}
	for _, described := range s.config.Hosts {
		system, err := s.newSystem(described)
		if err != nil {
			return err
		}
		s.hosts = append(s.hosts, &host{
			Host: described, system: system,
			machine: machine.New(described.Power, described.Facts.Capacity.CPU, described.BMC == fleet.None, system),
		})
	}
	if err := s.listenForWakes(); err != nil {
		return err
	}
	// Hosts come before their BMCs, so that a controller never reads off from one whose tasks live on.
	for _, h := range s.hosts {
		if agent.Joined(h.system.config.StateDir) && h.system.wasPowered() {
			h.machine.StartOn()
		} else {
			h.system.Halt(false)
		}
	}
	if err := s.serveBMCs(); err != nil {
		return err
	}
	if err := s.record.save(); err != nil {
		return err
	}
	return s.serveFaults()
}

func (s *Site) host(name protocol.HostName) *host {
	if i := slices.IndexFunc(s.hosts, func(h *host) bool { return h.Name == name }); i >= 0 {
		return s.hosts[i]
	}
	return nil
}

// Close ends the BMCs, and then every agent and task.
func (s *Site) Close() error {
	var errs []error
	for _, closer := range s.closers {
		errs = append(errs, closer())
	}
	var closing sync.WaitGroup
	for _, h := range s.hosts {
		closing.Go(h.machine.Close)
	}
	closing.Wait()
	if s.lock != nil {
		errs = append(errs, s.lock.Unlock())
	}
	return errors.Join(errs...)
}
