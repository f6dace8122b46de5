package attached

import (
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// input is the stdin of one attempt.
type input struct {
	offset protocol.Bytes
	asked  time.Time
	// wanted is set from the agent's request until the client's chunk.
	wanted bool
	chunk  *protocol.InputChunk
	// notify tells the agent that the chunk has come.
	notify func()
}

func (r *Relay) dropInput(in *input) {
	if in.chunk != nil {
		r.held -= protocol.Bytes(len(in.chunk.Data))
		in.chunk = nil
	}
}

// TakeInput returns the stdin that follows an agent's position. If that has not come, it returns nil, asks the client
// for it, and calls notify when it comes. It fails once the client has gone.
func (r *Relay) TakeInput(id protocol.JobID, at protocol.InputPosition, notify func(),
) (chunk *protocol.InputChunk, err error) {
	r.with(id, func(j *job) {
		in := j.inputs[at.Attempt]
		if in == nil {
			in = new(input)
			j.inputs[at.Attempt] = in
		}
		if in.offset == at.Offset {
			chunk = in.chunk
		}
		r.dropInput(in)
		if chunk == nil && j.clientGone() {
			err = errClientGone
		}
		wanted := chunk == nil && err == nil
		if wanted && (!in.wanted || in.offset != at.Offset) {
			r.touch(j)
		}
		*in = input{offset: at.Offset, asked: j.used, wanted: wanted, notify: notify}
	})
	return chunk, err
}

// PutInput keeps a chunk for the attempt that has asked for it, and ignores any other.
func (r *Relay) PutInput(id protocol.JobID, chunk protocol.InputChunk) (err error) {
	if protocol.Bytes(len(chunk.Data)) > protocol.MaxChunk || len(chunk.Data) == 0 && !chunk.End {
		return protocol.Invalid.Errorf("a chunk of stdin is its end, or has from 1 byte to %v", protocol.MaxChunk)
	}
	notify := func() {}
	r.with(id, func(j *job) {
		in := j.inputs[chunk.Attempt]
		if in == nil || !in.wanted || in.offset != chunk.Offset {
			return
		}
		if r.reserve(chunk.Data) {
			in.chunk, in.wanted, notify = &chunk, false, in.notify
		} else {
			err = protocol.Unavailable.Errorf("the leader holds too much for other attached jobs; try again")
		}
	})
	notify()
	return err
}
