package controller

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/time/rate"

	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
)

// The routes for holders of the seal key.
const (
	// clusterPath returns the state.Cluster, and changes nothing.
	clusterPath = "/join/v1/welcome"
	// announcePath makes the caller a voter at the addresses that it gives. It returns the leader's API.
	announcePath = "/join/v1/announce"
)

type announcement struct {
	Generation string       `json:"generation"`
	Member     state.Member `json:"member"`
}

// describeCluster answers clusterPath.
func (m *membership) describeCluster(context.Context, struct{}) (*state.Cluster, error) {
	cluster := m.replica.access.current()
	if !m.replica.isMember(cluster) {
		return nil, protocol.Unavailable.Errorf("the controller %s has no leader yet", m.replica.self.Name)
	}
	return cluster, nil
}

// join gets a new folder its identity from the cluster. It waits for the key and for a member, which may be starting.
func (f *folder) join(ctx context.Context) (*seal.Key, error) {
	throttle := rate.Sometimes{Interval: 10 * time.Second}
	for try := range joinRetries.Tries(ctx) {
		key, err := seal.ReadKey(f.config.KeyFile)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if address := withPort(f.config.Join[try%len(f.config.Join)]); err == nil {
			var cluster *state.Cluster
			cluster, err = fetchCluster(ctx, key, address)
			if err == nil {
				return key, f.adopt(cluster, key)
			} else if errors.Is(err, seal.ErrWrongKey) {
				return nil, fmt.Errorf("join with %s: %w", f.config.KeyFile, err)
			}
		}
		throttle.Do(func() { f.config.Log.Info("waiting to join", "cause", err) })
	}
	return nil, ctx.Err()
}

func fetchCluster(ctx context.Context, key *seal.Key, address string) (*state.Cluster, error) {
	client, err := newKeyHolderClient(key)
	if err != nil {
		return nil, err
	}
	defer client.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	return call[struct{}, *state.Cluster](ctx, client, address, clusterPath, struct{}{})
}

// adopt gives a new folder its identity in an existing cluster. The caller saves it.
func (f *folder) adopt(cluster *state.Cluster, key *seal.Key) (err error) {
	f.identity, err = newIdentity(f.config, cluster.Charter, key)
	if err != nil {
		return err
	}
	if name := f.identity.Name; cluster.Member(name) != nil {
		return fmt.Errorf(`the cluster has a controller named %s; choose another name, or to replace it first run `+
			`"hepor controller remove %s"`, name, name)
	}
	f.identity.Seeds = othersOf(cluster, f.identity.Name)
	return nil
}

// othersOf returns the APIs of all members but one.
func othersOf(cluster *state.Cluster, name string) (addresses []string) {
	for _, member := range cluster.Members {
		if member.Name != name {
			addresses = append(addresses, member.API)
		}
	}
	return addresses
}

func (m *membership) rememberOthers(cluster *state.Cluster) error {
	others := othersOf(cluster, m.replica.self.Name)
	if slices.Equal(others, m.folder.identity.Seeds) {
		return nil
	}
	return m.folder.update(func(id *identity) { id.Seeds = others })
}

// stayMember announces this controller to the leader whenever replica.isMember is false. That is how it joins, reports
// new addresses, and learns that it has been removed, which is an error.
func (m *membership) stayMember(ctx context.Context) error {
	throttle := rate.Sometimes{Interval: 30 * time.Second}
	own := announcement{Generation: m.folder.identity.Charter.Generation, Member: m.replica.self}
	for try, since := 0, time.Now(); ctx.Err() == nil; try++ {
		if cluster := m.replica.access.current(); m.replica.isMember(cluster) {
			since = time.Now()
			if err := m.rememberOthers(cluster); err != nil {
				return err
			}
		} else if err := m.announce(ctx, cluster, own, try); err != nil {
			if code := toWireError(err).Code; code == protocol.Forbidden || code == protocol.Conflict {
				return err
			}
			if time.Since(since) > peerTimeout {
				throttle.Do(func() { m.config.Log.Warn("waiting for a leader that takes this controller", "cause", err) })
			}
		}
		backoff.Sleep(ctx, joinInterval)
	}
	return nil
}

// announce sends one announcement. Successive tries go to different members, and each follows a redirect to the leader.
func (m *membership) announce(ctx context.Context, cluster *state.Cluster, own announcement, try int) error {
	addresses := slices.Clone(m.folder.identity.Seeds)
	for _, address := range m.config.Join {
		addresses = append(addresses, withPort(address))
	}
	if cluster.Generation == own.Generation {
		addresses = append(addresses, othersOf(cluster, m.replica.self.Name)...)
	}
	if m.replica.raft.State() == raft.Leader || len(addresses) == 0 {
		return m.admit(ctx, own)
	}
	ctx, cancel := context.WithTimeout(ctx, joinTimeout+peerTimeout)
	defer cancel()
	first := addresses[try%len(addresses)]
	leader, err := call[announcement, string](ctx, m.peers.joiners, first, announcePath, own)
	if err != nil && leader != "" && leader != first {
		_, err = call[announcement, string](ctx, m.peers.joiners, leader, announcePath, own)
	}
	return err
}

// admit adds a controller as a non-voter, and makes it a voter once it answers and has caught up, so that a failed join
// costs no quorum. It needs the leader.
func (m *membership) admit(ctx context.Context, a announcement) error {
	if a.Generation != m.folder.identity.Charter.Generation {
		return protocol.Invalid.Errorf("a restore or recovery has parted %s from %s; the one that was left behind must "+
			"join again with an empty data folder", a.Member.Name, m.replica.self.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	if _, err := m.replica.confirmed(ctx); err != nil {
		return err
	}
	if !m.replica.access.removed(a.Member.Key) { // for a removed key, AddMember gives the reason
		if _, err := m.statusOf(ctx, a.Member, statusRequest{}); err != nil {
			return fmt.Errorf("the leader cannot call back; check --listen and --advertise: %w", err)
		}
	}
	voter, goal := asVoter(a.Member), m.replica.raft.CommitIndex()
	err := m.addMember(ctx, a.Member, m.replica.raft.AddNonvoter)
	if err != nil || slices.Contains(m.replica.servers(), voter) {
		return err
	}
	caughtUp := catchUpPolls.Until(ctx, func() bool {
		status, err := m.statusOf(ctx, a.Member, statusRequest{})
		return err == nil && status.Logged >= goal
	})
	if !caughtUp {
		return fmt.Errorf("%s has not caught up yet; the leader must reach it at %s", voter.ID, voter.Address)
	}
	return m.addMember(ctx, a.Member, m.replica.raft.AddVoter)
}

// addMember commits a member and then adds it to Raft, with no removal in between. Adding a voter as a non-voter only
// updates its address.
func (m *membership) addMember(
	ctx context.Context, member state.Member,
	add func(raft.ServerID, raft.ServerAddress, uint64, time.Duration) raft.IndexFuture,
) error {
	m.reconfiguring.Lock()
	defer m.reconfiguring.Unlock()
	voter := asVoter(member)
	_, err := m.replica.Do(ctx, "", &state.AddMember{Member: member})
	if err != nil || slices.Contains(m.replica.servers(), voter) {
		return err
	}
	return await(ctx, add(voter.ID, voter.Address, 0, peerTimeout))
}
