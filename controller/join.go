package controller

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/time/rate"

	"github.com/heporcloud/hepor/controller/internal/pki"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// What a holder of the seal key may ask.
const (
	// welcomePath returns the state.Cluster, and changes nothing.
	welcomePath = "/join/v1/welcome"
	// announcePath makes the caller a voter at the addresses that it gives. It returns the leader's API.
	announcePath = "/join/v1/announce"
)

const (
	joinRetry = 200 * time.Millisecond
	// joinPatience bounds one try at bringing a member up to date. Raft carries on between tries.
	joinPatience = 20 * time.Second
)

type announcement struct {
	Generation string       `json:"generation"`
	Member     state.Member `json:"member"`
}

func (n *node) joinRoutes() http.Handler {
	mux := http.NewServeMux()
	route(mux, welcomePath, func(context.Context, struct{}) (*state.Cluster, error) {
		cluster := n.roster.current()
		if !n.settled(cluster) {
			return nil, protocol.Unavailable.Errorf("the controller %s has no leader yet", n.self.Name)
		}
		return cluster, nil
	})
	route(mux, announcePath, func(ctx context.Context, a announcement) (string, error) {
		leader, _ := n.Leader()
		return leader.API, n.admit(ctx, a)
	})
	mux.HandleFunc("POST "+snapshotPath, n.serveSnapshot)
	route(mux, adminPath, n.grantAdmin)
	return mux
}

// join gets a new folder its identity from the cluster. It waits for the key and for a member, which may be starting.
func (f *folder) join(ctx context.Context) (*seal.Key, error) {
	seldom := rate.Sometimes{Interval: 10 * time.Second}
	for try := 0; ; try++ {
		key, err := seal.ReadKey(f.config.KeyFile)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if address := withPort(f.config.Join[try%len(f.config.Join)]); err == nil {
			var cluster *state.Cluster
			if cluster, err = welcome(ctx, key, address); err == nil {
				return key, f.adopt(cluster, key)
			} else if errors.Is(err, seal.ErrWrongKey) {
				return nil, fmt.Errorf("join with %s: %w", f.config.KeyFile, err)
			}
		}
		if seldom.Do(func() { f.config.Log.Info("waiting to join", "cause", err) }); !pause(ctx, joinRetry) {
			return nil, ctx.Err()
		}
	}
}

func welcome(ctx context.Context, key *seal.Key, address string) (*state.Cluster, error) {
	config, err := pki.ForKeyHolders(key)
	if err != nil {
		return nil, err
	}
	client := newClient(config)
	defer client.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, peerPatience)
	defer cancel()
	return call[struct{}, *state.Cluster](ctx, client, address, welcomePath, struct{}{})
}

func (f *folder) adopt(cluster *state.Cluster, key *seal.Key) (err error) {
	if f.identity, err = newIdentity(f.config, cluster.Charter, key); err != nil {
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

func (n *node) rememberOthers(cluster *state.Cluster) error {
	others := othersOf(cluster, n.self.Name)
	if slices.Equal(others, n.folder.identity.Seeds) {
		return nil
	}
	return n.folder.amend(func(id *identity) { id.Seeds = others })
}

// settled reports whether this controller is a voter under its present addresses, and knows the leader.
func (n *node) settled(cluster *state.Cluster) bool {
	_, led := n.Leader()
	return led && cluster.Generation == n.folder.identity.Charter.Generation && slices.Contains(cluster.Members, n.self) &&
		slices.Contains(n.servers(), asVoter(n.self))
}

func asVoter(member state.Member) raft.Server {
	return raft.Server{Suffrage: raft.Voter, ID: raft.ServerID(member.Name), Address: raft.ServerAddress(member.Raft)}
}

// keepMembership announces this controller whenever it is not settled. That is how it joins, how it tells of new
// addresses, and how it learns that it has been removed.
func (n *node) keepMembership(ctx context.Context) error {
	seldom := rate.Sometimes{Interval: 30 * time.Second}
	own := announcement{Generation: n.folder.identity.Charter.Generation, Member: n.self}
	for try, since := 0, time.Now(); ctx.Err() == nil; try++ {
		if cluster := n.roster.current(); n.settled(cluster) {
			since = time.Now()
			if err := n.rememberOthers(cluster); err != nil {
				return err
			}
		} else if err := n.announce(ctx, cluster, own, try); err != nil {
			if code := onTheWire(err).Code; code == protocol.Forbidden || code == protocol.Conflict {
				return err
			}
			if time.Since(since) > peerPatience {
				seldom.Do(func() { n.config.Log.Warn("waiting for a leader that takes this controller", "cause", err) })
			}
		}
		pause(ctx, joinRetry)
	}
	return nil
}

func (n *node) announce(ctx context.Context, cluster *state.Cluster, own announcement, try int) error {
	addresses := slices.Clone(n.folder.identity.Seeds)
	for _, address := range n.config.Join {
		addresses = append(addresses, withPort(address))
	}
	if cluster.Generation == own.Generation {
		addresses = append(addresses, othersOf(cluster, n.self.Name)...)
	}
	if n.raft.State() == raft.Leader || len(addresses) == 0 {
		return n.admit(ctx, own)
	}
	ctx, cancel := context.WithTimeout(ctx, joinPatience+peerPatience)
	defer cancel()
	first := addresses[try%len(addresses)]
	leader, err := call[announcement, string](ctx, n.peers.joiners, first, announcePath, own)
	if err != nil && leader != "" && leader != first {
		_, err = call[announcement, string](ctx, n.peers.joiners, leader, announcePath, own)
	}
	return err
}

// admit gives a controller a vote only once it answers and has caught up, so that a failed join costs no quorum.
func (n *node) admit(ctx context.Context, a announcement) error {
	if a.Generation != n.folder.identity.Charter.Generation {
		return protocol.Invalid.Errorf("a restore or recovery has parted %s from %s; the one that was left behind must "+
			"join again with an empty data folder", a.Member.Name, n.self.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, joinPatience)
	defer cancel()
	if _, err := n.confirmed(ctx); err != nil {
		return err
	}
	if !n.roster.expelled(a.Member.Key) { // else Admit refuses it with the reason
		if _, err := n.statusOf(ctx, a.Member, statusRequest{}); err != nil {
			return fmt.Errorf("the leader cannot call back; check --listen and --advertise: %w", err)
		}
	}
	voter, goal := asVoter(a.Member), n.raft.CommitIndex()
	if err := n.enter(ctx, a.Member, n.raft.AddNonvoter); err != nil || slices.Contains(n.servers(), voter) {
		return err
	}
	for {
		if status, err := n.statusOf(ctx, a.Member, statusRequest{}); err == nil && status.Logged >= goal {
			return n.enter(ctx, a.Member, n.raft.AddVoter)
		}
		if !pause(ctx, glance) {
			return fmt.Errorf("%s has not caught up yet; the leader must reach it at %s", voter.ID, voter.Address)
		}
	}
}

// enter commits a member and then adds it to Raft, with no removal in between. Adding a voter as a non-voter only
// updates its address.
func (n *node) enter(
	ctx context.Context, member state.Member,
	add func(raft.ServerID, raft.ServerAddress, uint64, time.Duration) raft.IndexFuture,
) error {
	n.reconfiguring.Lock()
	defer n.reconfiguring.Unlock()
	voter := asVoter(member)
	if _, err := n.Do(ctx, "", &state.AddMember{Member: member}); err != nil || slices.Contains(n.servers(), voter) {
		return err
	}
	return await(ctx, add(voter.ID, voter.Address, 0, peerPatience))
}
