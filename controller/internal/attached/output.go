package attached

import (
	"context"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

const (
	// readerWait is how long the first offer of a chunk waits for its reader. Repeats do not wait, so that stalled
	// readers do not hold up the requests of other agents.
	readerWait = 250 * time.Millisecond
	// stopTimeout is how long a stalled reader can delay the end of an attempt that has been told to stop.
	stopTimeout = 5 * time.Second
)

// Stream names one stream of one attempt.
type Stream struct {
	Attempt protocol.AttemptID
	Name    protocol.Stream
}

// Offer is a chunk that is not stored.
type Offer struct {
	wire.OutputChunk
	Task int
	// Stopping is set if the attempt has been told to stop.
	Stopping bool
}

type output struct {
	task int
	// read is the reader's offset.
	read protocol.Bytes
	// data, which belongs at offset, has been waiting since first. The agent last offered it at offered.
	data           []byte
	offset         protocol.Bytes
	first, offered time.Time
	// taken is closed when data is dropped.
	taken chan struct{}
	// abandoned is set once the reader cannot reach offset.
	abandoned bool
}

var errUnread = protocol.Conflict.Errorf("the job's client does not read the stream")

func (r *Relay) dropOutput(out *output) {
	if out.data != nil {
		r.held -= protocol.Bytes(len(out.data))
		out.data = nil
		close(out.taken)
	}
}

// OfferOutput holds a chunk for the client, and returns the offset from which the agent is to go on. It fails if the
// rest of the stream will not be read.
func (r *Relay) OfferOutput(ctx context.Context, id protocol.JobID, offer Offer) (protocol.Bytes, error) {
	held, taken, err := r.offer(id, offer)
	if taken == nil {
		return held, err
	}
	select {
	case <-taken:
		held, _, err = r.offer(id, offer)
	case <-time.After(readerWait):
	case <-ctx.Done():
	}
	return held, err
}

// offer returns a channel to wait on if the chunk is new.
func (r *Relay) offer(id protocol.JobID, offer Offer) (held protocol.Bytes, taken <-chan struct{}, err error) {
	held = offer.Offset
	r.with(id, func(j *job) {
		key := Stream{offer.Attempt, offer.Stream}
		out := j.outputs[key]
		if out == nil {
			out = &output{task: offer.Task}
			j.outputs[key] = out
		}
		out.offered = j.used
		repeat := out.data != nil && out.offset == offer.Offset
		switch {
		case out.read > offer.Offset:
			held = min(out.read, offer.Offset+protocol.Bytes(len(offer.Data)))
		case j.clientGone():
			err = errClientGone
		case out.abandoned || repeat && offer.Stopping && j.used.Sub(out.first) > stopTimeout:
			err = errUnread
		case !repeat && len(offer.Data) > 0:
			r.dropOutput(out)
			if r.reserve(offer.Data) {
				out.data, out.offset, out.first, out.taken = offer.Data, offer.Offset, j.used, make(chan struct{})
				taken = out.taken
				r.touch(j)
			}
		}
		if err != nil {
			r.dropOutput(out)
		}
	})
	return held, taken, err
}

// ReadOutput takes offset as the client's acknowledgement of all before it. It returns the data that it holds from
// there on, or else whether it holds a later chunk.
func (r *Relay) ReadOutput(id protocol.JobID, stream Stream, offset protocol.Bytes) (data []byte, ahead bool) {
	r.with(id, func(j *job) {
		out := j.outputs[stream]
		j.heard = j.used
		if out == nil {
			return
		}
		out.read = max(out.read, offset)
		switch {
		case out.data == nil:
		case offset < out.offset:
			ahead = true
		case offset-out.offset < protocol.Bytes(len(out.data)):
			data = out.data[offset-out.offset:]
		default:
			r.dropOutput(out)
		}
	})
	return data, ahead
}

// Abandon lets a task go on without its reader, who has met a gap before the chunk that is held.
func (r *Relay) Abandon(id protocol.JobID, stream Stream) {
	r.with(id, func(j *job) {
		if out := j.outputs[stream]; out != nil {
			out.abandoned = true
		}
	})
}
