package output

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/protocol"
)

// lossSuffix names the file that holds the protocol.LossCause of a stream of which something was dropped.
const lossSuffix = ".loss"

// endsStream reports whether nothing of a stream is stored after a loss with this cause.
func endsStream(cause protocol.LossCause) bool { return cause != "" && cause != protocol.LossHostDisk }

// replaces reports whether a cause is to be recorded in place of another.
func replaces(cause, recorded protocol.LossCause) bool {
	return cause != "" && cause != recorded && !endsStream(recorded)
}

// recordedCauses are those that can be stored beside a stream. The others are found when it is read.
var recordedCauses = []protocol.LossCause{
	protocol.LossLimit, protocol.LossRetention, protocol.LossHostDisk, protocol.LossMissing,
}

func readLoss(path string) protocol.LossCause {
	text, _ := os.ReadFile(path + lossSuffix) // most streams have none
	if cause := protocol.LossCause(text); slices.Contains(recordedCauses, cause) {
		return cause
	}
	return "" // a damaged record says nothing, and the agent's count still shows a loss
}

// Loss returns the recorded cause for which some of a stream was dropped, if any.
func (s *Store) Loss(id core.OutputID) protocol.LossCause {
	path, err := s.path(id)
	if err != nil {
		return ""
	}
	return readLoss(path)
}

func (s *Store) recordLoss(id core.OutputID, cause protocol.LossCause) error {
	if cause == "" {
		return nil
	}
	return s.with(id, func(f *file) error {
		if !replaces(cause, readLoss(f.path)) {
			return nil
		}
		if err := f.create(); err != nil {
			return err
		}
		folder := filepath.Dir(f.path)
		err := renameio.WriteFile(f.path+lossSuffix, []byte(cause), 0o600, renameio.WithTempDir(folder))
		return errors.Join(err, syncFolder(folder))
	})
}

// RecordLoss has a majority remember that some of a stream was dropped. The local record comes last, so that a call
// which fails is made again in full.
func (r *Replicas) RecordLoss(ctx context.Context, id core.OutputID, cause protocol.LossCause) error {
	if !replaces(cause, r.local.Loss(id)) {
		return nil
	}
	err := r.majority(ctx, func(ctx context.Context, peer Peer) error {
		_, err := peer.Append(ctx, Piece{OutputID: id, Loss: cause})
		return err
	})
	if err != nil {
		return err
	}
	return r.local.recordLoss(id, cause)
}

// End implements core.Core.OutputEnd.
func (r *Replicas) End(id core.OutputID) (end core.OutputEnd) {
	_ = r.local.with(id, func(f *file) error { // Read reports a failure
		end = core.OutputEnd{Loss: readLoss(f.path), Surplus: f.onDisk > f.size()}
		return nil
	})
	return end
}
