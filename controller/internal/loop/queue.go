package loop

import (
	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/protocol"
)

// Bounds on what waits behind the batch in flight, and on what one step takes of it.
const (
	maxRequests   = 16_384
	maxQueued     = 256 * protocol.MiB
	maxStepEvents = 1024
	maxStepBytes  = 2 * protocol.MiB
)

type queuedEvent struct {
	event engine.Event
	size  protocol.Bytes
}

// enqueue queues an event for the next step. The size is that of its encoding, or zero if it is small.
func (ls *Leadership) enqueue(event engine.Event, size protocol.Bytes) *queuedEvent {
	last := &queuedEvent{event, size}
	ls.queue, ls.size = append(ls.queue, last), ls.size+size
	return last
}
