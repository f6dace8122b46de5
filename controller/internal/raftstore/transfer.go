package raftstore

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"

	"github.com/heporcloud/hepor/controller/internal/archive"
)

// ErrSnapshot marks an error of Check that another member's snapshot can repair.
var ErrSnapshot = errors.New("read the snapshot")

// ExportSnapshot takes a snapshot, and writes its description on one line and then its content.
func (n *Node) ExportSnapshot(to io.Writer) error {
	if err := n.Snapshot().Error(); err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return err
	}
	all, err := n.snapshots.List()
	if err != nil || len(all) == 0 {
		return errors.Join(errors.New("there is no snapshot"), err)
	}
	meta, content, err := n.snapshots.Open(all[0].ID)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := json.NewEncoder(to).Encode(meta); err != nil {
		return err
	}
	_, err = io.Copy(to, content)
	return err
}

// ImportSnapshot gives a stopped member what ExportSnapshot wrote, if that is whole and of this generation. A snapshot
// holds only what is committed, and the member keeps its log and its vote, so this is as safe as one from a leader.
func ImportSnapshot(o Options, generation string, from io.Reader) error {
	stream := bufio.NewReader(from)
	var meta raft.SnapshotMeta
	line, err := stream.ReadSlice('\n')
	if err == nil {
		err = json.Unmarshal(line, &meta)
	}
	if err != nil {
		return fmt.Errorf("read the description of a snapshot: %w", err)
	}
	store, err := o.snapshots()
	if err != nil {
		return err
	}
	_, transport := raft.NewInmemTransport(unknownAddress)
	sink, err := store.Create(meta.Version, meta.Index, meta.Term, meta.Configuration, meta.ConfigurationIndex, transport)
	if err != nil {
		return err
	}
	s, _, err := archive.Read(io.TeeReader(stream, sink), nil)
	if err == nil && s.Cluster.Generation != generation {
		err = errors.New("the snapshot is from the other side of a restore or recovery")
	}
	if err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}
