package controller

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heporcloud/hepor/internal/backoff"
)

// signalReady waits until this controller is a member and admits agents. It then writes the administrator's client
// file, if the cluster is new, and ReadyFile.
func (n *node) signalReady(ctx context.Context) error {
	for id := n.folder.identity; backoff.Sleep(ctx, pollInterval/2); {
		if !n.core.isMember(n.access.current()) || !n.bus.admitting.Load() {
			continue
		}
		if id.Bootstrapping && n.core.raft.State() == raft.Leader && n.core.term.Load() == nil {
			continue
		}
		if id.Bootstrapping {
			token, err := n.admin.firstToken(ctx)
			if err != nil {
				n.config.Log.Warn("could not make the administrator's token yet", "error", err)
				backoff.Sleep(ctx, time.Second)
				continue
			}
			if err := n.admin.saveClientFile(token); err != nil {
				return err
			}
			if err := n.folder.update(func(id *identity) { id.Bootstrapping = false }); err != nil {
				return err
			}
			n.config.Log.Info("wrote the administrator's client file", "path", n.config.ClientFile)
		}
		n.config.Log.Info("ready", "name", n.self.Name, "api", n.self.API)
		return writeJSON(n.folder.path(ReadyFile), n.self.Endpoints)
	}
	return nil
}

func (n *node) removeReadyFile() error {
	if err := os.Remove(n.folder.path(ReadyFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
