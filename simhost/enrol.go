package simhost

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/heporcloud/hepor/agent"
	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/internal/child"
	"github.com/heporcloud/hepor/protocol"
)

const (
	enrolTimeout = 2 * time.Minute
	// settleTimeout is shorter, and passing it is no error, for a host may have been left broken on purpose.
	settleTimeout = 20 * time.Second
	enrolPoll     = 50 * time.Millisecond
)

// Enrol makes the site's hosts part of a cluster, through an administrator's client. Hosts that are new to it join and
// start on, whatever the fleet says, since a host is known only by its agent's report. Each is given its BMC, its
// power model and permission to sleep. Enrol returns once they have all reported.
func (s *Site) Enrol(ctx context.Context, cluster *client.Client) error {
	listed, err := cluster.Hosts(ctx)
	if err == nil {
		err = s.join(ctx, cluster, listed)
	}
	if err == nil {
		listed, err = s.await(ctx, cluster, enrolTimeout, func(h protocol.Host) bool { return h.Cores > 0 })
	}
	if err == nil {
		err = s.configure(ctx, cluster, listed)
	}
	if err != nil {
		return fmt.Errorf("enrol the emulated hosts: %w", err)
	}
	if _, err := s.await(ctx, cluster, settleTimeout, settled); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		s.config.Log.Warn("not every host shows its power and watts", "cause", err)
	}
	return os.WriteFile(filepath.Join(s.config.Dir, readyFile), nil, 0o600)
}

func settled(h protocol.Host) bool {
	return h.Watts != nil && h.Power != protocol.PowerUnknown &&
		(h.Power != protocol.PowerOn || h.Agent == protocol.AgentLive)
}

func find(listed []protocol.Host, name protocol.HostName) (protocol.Host, bool) {
	if i := slices.IndexFunc(listed, func(h protocol.Host) bool { return h.Name == name }); i >= 0 {
		return listed[i], true
	}
	return protocol.Host{}, false
}

// join enrols the hosts that the cluster does not know, and all of them again if no controller is where it was.
func (s *Site) join(ctx context.Context, cluster *client.Client, listed []protocol.Host) error {
	addresses := cluster.Addresses()
	moved := !slices.ContainsFunc(s.record.Controllers, func(old string) bool { return slices.Contains(addresses, old) })
	var joining []*host
	isNew := map[*host]bool{}
	for _, h := range s.hosts {
		switch known, isListed := find(listed, h.Name); {
		case isListed && agent.Joined(h.system.config.StateDir):
		case known.Cores > 0 || known.Config.Control.Driver != protocol.NoDriver:
			return fmt.Errorf("the cluster has another host named %s; rename the fleet's entry, or remove that host", h.Name)
		default:
			isNew[h] = true
		}
		if isNew[h] || moved {
			joining = append(joining, h)
		}
	}
	if len(joining) == 0 {
		return nil
	}
	issued, err := cluster.CreateToken(ctx,
		protocol.TokenRequest{Join: true, Label: "emulated hosts", Lifetime: protocol.Duration(enrolTimeout)})
	if err != nil {
		return err
	}
	var token protocol.JoinToken
	if err := token.UnmarshalText([]byte(issued.Secret)); err != nil {
		return err
	}
	for _, h := range joining {
		if err := h.machine.WithLock(func() error { return h.system.join(ctx, addresses, token) }); err != nil {
			return err
		}
		if isNew[h] {
			s.record.Hosts[h.Name].Applied = nil
			h.machine.StartOn()
		}
	}
	s.record.Controllers = addresses
	return errors.Join(s.record.save(), cluster.RevokeToken(ctx, issued.ID))
}

// configure tells the cluster what has changed since it was last told, and keeps the rest of each host's configuration.
func (s *Site) configure(ctx context.Context, cluster *client.Client, listed []protocol.Host) error {
	var setups []protocol.HostSetup
	for _, h := range s.hosts {
		ours := &protocol.HostConfig{Control: h.control, Model: h.Power, Groups: append([]string(nil), h.Groups...)}
		ours.Labels = append(ours.Labels, h.Labels...)
		kept := s.record.Hosts[h.Name]
		if reflect.DeepEqual(kept.Applied, ours) {
			continue
		}
		known, _ := find(listed, h.Name)
		setup := protocol.HostSetup{Name: h.Name, Config: known.Config}
		setup.Config.Control, setup.Config.Model, setup.Config.Groups = ours.Control, ours.Model, ours.Groups
		setup.Config.Labels = ours.Labels
		if kept.Applied == nil || kept.Applied.Control.Driver != h.control.Driver {
			setup.Config.Sleep = h.control.Driver != protocol.NoDriver
		}
		if h.bmc != nil {
			setup.Password = s.record.Password
		}
		setups, kept.Applied = append(setups, setup), ours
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
func (s *Site) await(ctx context.Context, cluster *client.Client, timeout time.Duration,
	ready func(protocol.Host) bool,
) ([]protocol.Host, error) {
	waiting := slices.Clone(s.hosts)
	for deadline := time.Now().Add(timeout); ; {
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
			return nil, fmt.Errorf("%s did not report within %v; the cluster says %q, and its agent %q",
				h.Name, timeout, known.Why+" "+known.BMCFailure, child.LastWords(h.system.dir))
		}
		if !backoff.Sleep(ctx, enrolPoll) {
			return nil, ctx.Err()
		}
	}
}
