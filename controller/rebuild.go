package controller

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/heporcloud/hepor/controller/internal/raftstore"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
)

// rebuildPause keeps a controller from restarting in a tight loop on a disk that damages every write.
const rebuildPause = time.Second

// reportRebuild raises an alert once a controller that found its history damaged is back.
func (n *node) reportRebuild(ctx context.Context) error {
	note := state.Note{
		Kind: protocol.EventAlert, Code: protocol.EventHistoryRebuilt,
		Message: fmt.Sprintf(
			"%s found changed bytes in its history, and has made that anew; check its disk and memory", n.self.Name),
	}
	if n.rebuilt && backoff.Sleep(ctx, joinInterval) {
		joinRetries.Until(ctx, func() bool { return n.core.sendNote(ctx, note) == nil })
	}
	return nil
}

// snapshotPath streams a fresh snapshot to a holder of the seal key.
const snapshotPath = "/join/v1/snapshot"

// snapshotTimeout bounds the transfer of one.
const snapshotTimeout = 5 * time.Minute

// checkOrRepairLog is checkLog, but replaces a damaged snapshot, and so the history in it, with another member's.
func (f *folder) checkOrRepairLog(ctx context.Context, key *seal.Key) error {
	err := f.checkLog()
	for _, address := range f.identity.Seeds {
		if !errors.Is(err, raftstore.ErrSnapshot) {
			break
		}
		f.config.Log.Warn("fetching a snapshot from another controller", "from", address, "cause", err)
		if failure := f.fetchSnapshot(ctx, key, address); failure != nil {
			f.config.Log.Warn("could not fetch a snapshot", "from", address, "error", failure)
		} else {
			err = f.checkLog()
		}
	}
	return err
}

func (f *folder) fetchSnapshot(ctx context.Context, key *seal.Key, address string) error {
	client, err := newKeyHolderClient(key)
	if err != nil {
		return err
	}
	defer client.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, snapshotTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+address+snapshotPath, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return raftstore.ImportSnapshot(f.raftOptions(), f.identity.Charter.Generation, response.Body)
}
