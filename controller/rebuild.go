package controller

import (
	"context"
	"fmt"
	"time"

	"github.com/heporcloud/hepor/internal/engine/state"
	"github.com/heporcloud/hepor/protocol"
)

// rebuildPause keeps a disk that damages all that is written from making the controller spin.
const rebuildPause = time.Second

// reportRebuild raises an alert once a controller that found its history damaged is back.
func (n *node) reportRebuild(ctx context.Context) error {
	note := state.Note{Kind: protocol.EventAlert, Message: fmt.Sprintf(
		"%s found changed bytes in its history, and has made that anew; check its disk and memory", n.self.Name)}
	for n.rebuilt && pause(ctx, joinRetry) && n.tellLeader(ctx, note) != nil {
	}
	return nil
}
