package simhost

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/heporcloud/hepor/agent"
	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/internal/child"
	"github.com/heporcloud/hepor/protocol"
)

const (
	enrolPatience = 2 * time.Minute
	enrolPoll     = 50 * time.Millisecond
)

// Enrol makes the site's hosts part of a cluster, through an administrator's client. Hosts that are new to it join and
// start on, whatever the fleet says, since a host is known only by its agent's report. Each is given its BMC, its
// power model and leave to sleep. Enrol returns once the cluster knows the size, power state and watts of them all.
func (s *Site) Enrol(ctx context.Context, cluster *client.Client) error {
	listed, err := cluster.Hosts(ctx)
	if err == nil {
		err = s.join(ctx, cluster, listed)
	}
	if err == nil {
		listed, err = s.await(ctx, cluster, "report", func(h protocol.Host) bool { return h.Cores > 0 })
	}
	if err == nil {
		err = s.configure(ctx, cluster, listed)
	}
	if err == nil {
		_, err = s.await(ctx, cluster, "show its power and watts", settled)
	}
	if err != nil {
		return fmt.Errorf("enrol the emulated hosts: %w", err)
	}
	return os.WriteFile(filepath.Join(s.config.Dir, readyFile), nil, 0o600)
}

func settled(h protocol.Host) bool {
	return h.Watts != nil && h.Power != protocol.PowerUnknown && (h.Power != protocol.PowerOn || h.Agent == "live")
}

func find(listed []protocol.Host, name protocol.HostName) (protocol.Host, bool) {
	if i := slices.IndexFunc(listed, func(h protocol.Host) bool { return h.Name == name }); i >= 0 {
		return listed[i], true
	}
	return protocol.Host{}, false
}

func (s *Site) join(ctx context.Context, cluster *client.Client, listed []protocol.Host) error {
	var joining []*host
	for _, h := range s.hosts {
		switch known, isListed := find(listed, h.Name); {
		case isListed && agent.Joined(h.system.config.StateDir):
		case known.Cores > 0 || known.Config.Control.Driver != protocol.NoDriver:
			return fmt.Errorf("the cluster has another host named %s; rename the fleet's entry, or remove that host", h.Name)
		default:
			joining = append(joining, h)
		}
	}
	if len(joining) == 0 {
		return nil
	}
	issued, err := cluster.CreateToken(ctx,
		protocol.TokenRequest{Join: true, Label: "emulated hosts", Lifetime: protocol.Duration(enrolPatience)})
	if err != nil {
		return err
	}
	var token protocol.JoinToken
	if err := token.UnmarshalText([]byte(issued.Secret)); err != nil {
		return err
	}
	for _, h := range joining {
		h.machine.ForceOff()
		s.record.Hosts[h.Name].Told = nil
		if err := agent.Join(ctx, h.system.config, cluster.Addresses(), token); err != nil {
			return err
		}
		h.machine.StartOn()
	}
	return cluster.RevokeToken(ctx, issued.ID)
}

// configure tells the cluster what has changed since it was last told, and keeps the rest of each host's configuration.
func (s *Site) configure(ctx context.Context, cluster *client.Client, listed []protocol.Host) error {
	var setups []protocol.HostSetup
	for _, h := range s.hosts {
		ours := &protocol.HostConfig{Control: h.control, Model: h.Power, Groups: append([]string(nil), h.Groups...)}
		kept := s.record.Hosts[h.Name]
		if reflect.DeepEqual(kept.Told, ours) {
			continue
		}
		known, _ := find(listed, h.Name)
		setup := protocol.HostSetup{Name: h.Name, Config: known.Config}
		setup.Config.Control, setup.Config.Model, setup.Config.Groups = ours.Control, ours.Model, ours.Groups
		if kept.Told == nil || kept.Told.Control.Driver != h.control.Driver {
			setup.Config.Sleep = h.control.Driver != protocol.NoDriver
		}
		if h.bmc != nil {
			setup.Password = s.record.Password
		}
		setups, kept.Told = append(setups, setup), ours
	}
	if len(setups) == 0 {
		return nil
	}
	if err := cluster.ConfigureHosts(ctx, setups...); err != nil {
		return err
	}
	return s.record.save()
}

// await returns the cluster's hosts once all of the site's are ready.
func (s *Site) await(ctx context.Context, cluster *client.Client, what string, ready func(protocol.Host) bool,
) ([]protocol.Host, error) {
	waiting := slices.Clone(s.hosts)
	for deadline := time.Now().Add(enrolPatience); ; {
		listed, err := cluster.Hosts(ctx)
		if err != nil {
			return nil, err
		}
		waiting = slices.DeleteFunc(waiting, func(h *host) bool {
			known, isListed := find(listed, h.Name)
			return isListed && ready(known)
		})
		if len(waiting) == 0 {
			return listed, nil
		}
		if h := waiting[0]; time.Now().After(deadline) {
			known, _ := find(listed, h.Name)
			return nil, fmt.Errorf("%s did not %s within %v; the cluster says %q, and its agent %q",
				h.Name, what, enrolPatience, known.Why+" "+known.BMCFailure, child.LastWords(h.system.dir))
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(enrolPoll):
		}
	}
}
