// Package raftstore runs hashicorp/raft on BoltDB and snapshot files, over mutual TLS. It knows the formats of entries
// and snapshots only to refuse those it cannot read.
package raftstore

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heporcloud/hepor/controller/internal/archive"
	"github.com/heporcloud/hepor/controller/internal/raftlog"
	"github.com/heporcloud/hepor/controller/state"
)

const (
	logFile = "raft.db"
	// keptSnapshots is 1 because an older one is of no use once the log behind the newer has been compacted.
	keptSnapshots = 1
	// cachedEntries is few, because one batch is in flight and each may hold megabytes.
	cachedEntries = 16
	// wireTimeout bounds one exchange with a peer, and so how long a healed partition goes unnoticed.
	wireTimeout = 5 * time.Second
)

// Options describe one member's Raft.
type Options struct {
	Dir, Name       string
	ElectionTimeout time.Duration
	SnapshotEvery   uint64
	Log             *slog.Logger
}

func (o Options) config() *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID, c.Logger = raft.ServerID(o.Name), newLogger(o.Log)
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = o.ElectionTimeout, o.ElectionTimeout, o.ElectionTimeout
	c.SnapshotThreshold, c.TrailingLogs = o.SnapshotEvery, o.SnapshotEvery/2
	// Looking whether a snapshot is due costs nothing, so small thresholds are looked at often.
	c.SnapshotInterval = min(max(time.Duration(o.SnapshotEvery)*time.Millisecond, 50*time.Millisecond), 10*time.Second)
	c.ShutdownOnRemove = false
	return c
}

func (o Options) alone(address string) raft.Configuration {
	return raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(o.Name), Address: raft.ServerAddress(address)}}}
}

func (o Options) snapshots() (*raft.FileSnapshotStore, error) {
	return raft.NewFileSnapshotStoreWithLogger(o.Dir, keptSnapshots, newLogger(o.Log))
}

func (o Options) log() (*raftlog.Log, error) { return raftlog.Open(filepath.Join(o.Dir, logFile)) }

// Check reads the snapshot and the log, and changes nothing. It fails if either could not be applied. A member that has
// begun must have a log.
func Check(o Options, begun bool) error {
	covered, err := checkSnapshot(o)
	if err != nil {
		return err
	}
	path := filepath.Join(o.Dir, logFile)
	if file, err := os.Stat(path); !begun && (errors.Is(err, fs.ErrNotExist) || err == nil && file.Size() == 0) {
		return nil
	}
	return raftlog.Check(path, covered, func(entry *raft.Log) (err error) {
		if entry.Type == raft.LogCommand && entry.Index > covered {
			err = state.CheckBatch(entry.Data)
		}
		return err
	})
}

func checkSnapshot(o Options) (index uint64, err error) {
	store, err := o.snapshots()
	if err != nil {
		return 0, err
	}
	all, err := store.List()
	if err != nil || len(all) == 0 {
		return 0, err
	}
	meta := all[0]
	path := filepath.Join(o.Dir, "snapshots", meta.ID, "state.bin")
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		_, _, err = archive.Read(file, nil)
	}
	// Raft's own description has no checksum, but it repeats the term and index in the name of the folder.
	if err == nil && !strings.HasPrefix(meta.ID, fmt.Sprintf("%d-%d-", meta.Term, meta.Index)) {
		err = archive.ErrDamaged
	}
	if err != nil {
		return 0, fmt.Errorf("%w %s: %w", ErrSnapshot, path, err)
	}
	return meta.Index, nil
}

// Node is a running member.
type Node struct {
	*raft.Raft
	id        raft.ServerID
	transport raft.Transport
	log       *raftlog.Log
	snapshots raft.SnapshotStore
	streams   *Streams
}

// Start starts a member. With bootstrap set, one whose folder is empty becomes a cluster of one. A member calls fail
// when it cannot use its log, and must then be closed.
func Start(o Options, fsm raft.FSM, streams *Streams, bootstrap bool, fail func(error)) (*Node, error) {
	snapshots, err := o.snapshots()
	if err != nil {
		return nil, err
	}
	log, err := o.log()
	if err != nil {
		return nil, err
	}
	config := o.config()
	transport := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: streams, MaxPool: 3, Timeout: wireTimeout, Logger: config.Logger,
	})
	if bootstrap {
		err = raft.BootstrapCluster(config, log, log, snapshots, transport, o.alone(streams.Addr().String()))
	}
	node := &Node{id: config.LocalID, transport: transport, log: log, snapshots: snapshots, streams: streams}
	if err == nil || errors.Is(err, raft.ErrCantBootstrap) {
		log.Serve(fail)
		cache, _ := raft.NewLogCache(cachedEntries, log) // fails only for a size of zero
		node.Raft, err = raft.NewRaft(config, fsm, cache, log, snapshots, transport)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start Raft: %w", err), transport.Close(), log.Close())
	}
	return node, nil
}

// LogEnd returns the term and index of the last entry. Of two members, the one with the later holds more.
func (n *Node) LogEnd() (term, index uint64) {
	stats := n.Stats()
	for _, key := range []string{"last_log_term", "last_snapshot_term"} {
		number, _ := strconv.ParseUint(stats[key], 10, 64) // Raft has formatted it
		term = max(term, number)
	}
	return term, n.LastIndex()
}

// Close stops the member.
func (n *Node) Close() error {
	stopped := n.Shutdown()
	return errors.Join(n.streams.Close(), stopped.Error(), n.log.Close())
}

// unknownAddress stands for that of a lone member, which never dials itself and corrects it once it leads.
const unknownAddress = "unknown:0"

// Seed fills an empty folder with an archive, as the snapshot of a cluster of one.
func Seed(o Options, index uint64, from io.Reader) error {
	store, err := o.snapshots()
	if err != nil {
		return err
	}
	_, transport := raft.NewInmemTransport(unknownAddress)
	sink, err := store.Create(raft.SnapshotVersionMax, index, 1, o.alone(unknownAddress), 1, transport)
	if err != nil {
		return err
	}
	if _, err := io.Copy(sink, from); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

// ForceSingleMember makes a stopped member a cluster of one, taking all of its log as committed.
func ForceSingleMember(o Options, fsm raft.FSM) error {
	snapshots, err := o.snapshots()
	if err != nil {
		return err
	}
	log, err := o.log()
	if err != nil {
		return err
	}
	_, transport := raft.NewInmemTransport(unknownAddress)
	keeper := &snapshotKeeper{FSM: fsm}
	err = raft.RecoverCluster(o.config(), keeper, log, log, snapshots, transport, o.alone(unknownAddress))
	if keeper.taken != nil {
		keeper.taken.Release()
	}
	return errors.Join(err, log.Close())
}

// snapshotKeeper holds on to the snapshot that raft.RecoverCluster takes and never releases.
type snapshotKeeper struct {
	raft.FSM
	taken raft.FSMSnapshot
}

func (k *snapshotKeeper) Snapshot() (raft.FSMSnapshot, error) {
	snapshot, err := k.FSM.Snapshot()
	if err == nil {
		k.taken = snapshot
	}
	return snapshot, err
}
