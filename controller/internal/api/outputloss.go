package api

import (
	"bytes"
	"errors"

	"github.com/heporcloud/hepor/controller/internal/attached"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/protocol"
)

// streamReader reads one stream for one request, and finds out whether any of it is missing.
type streamReader struct {
	core   core.Output
	id     core.OutputID
	offset protocol.Bytes
	// result is the attempt's, as it was before the read.
	result *protocol.Result
	// attached is set for the client of an attached job, who also gets what is not stored.
	attached bool
}

// read returns up to maxOutputPart, and advances the offset. A loss comes only with the stream's present end.
func (r *streamReader) read(c call) (data []byte, loss protocol.OutputLoss, err error) {
	// The relay is asked first: all before a chunk that it holds has been stored by then, or never will be.
	relayed, ahead := attached.Stream{Attempt: r.id.Attempt, Name: r.id.Stream}, false
	if r.attached {
		data, ahead = r.core.Relay().ReadOutput(r.id.Job, relayed, r.offset)
		if len(data) > 0 {
			r.offset += protocol.Bytes(len(data))
			return data, loss, nil
		}
	}
	data, loss.Cause, err = r.readStored(c, nil)
	if err == nil && loss.Cause == "" && len(data) < int(maxOutputPart) && r.endsEarly() {
		r.core.RecoverOutput(c, r.id)
		data, loss.Cause, err = r.readStored(c, data)
	}
	if err != nil || len(data) == int(maxOutputPart) {
		return data, protocol.OutputLoss{}, err
	}
	if ahead && len(data) == 0 {
		r.core.Relay().Abandon(r.id.Job, relayed)
	}
	switch {
	case r.counted() && r.missing() == 0 || r.attached && r.result == nil:
		loss.Cause = ""
	case loss.Cause == "":
		loss.Cause, err = r.causeAtEnd(c)
	}
	loss.Attempt, loss.Stream, loss.Missing = r.id.Attempt, r.id.Stream, r.missing()
	return data, loss, err
}

// endsEarly reports whether this controller's copy lacks a part that another's may have.
func (r *streamReader) endsEarly() bool {
	if r.result == nil {
		return false
	}
	end := r.core.OutputEnd(r.id)
	return end.Surplus || end.Loss == "" && r.missing() > 0
}

// counted reports whether the agent has said how much the attempt printed. Agents of release 1 do not.
func (r *streamReader) counted() bool { return r.result != nil && r.result.Streams != nil }

// missing returns how much the attempt is known to have printed beyond the offset.
func (r *streamReader) missing() protocol.Bytes {
	if !r.counted() {
		return 0
	}
	return max(r.result.Streams.Printed(r.id.Stream), r.offset) - r.offset
}

// readStored adds to data up to the present end or maxOutputPart. It returns a cause if it could not get so far.
func (r *streamReader) readStored(c call, data []byte) ([]byte, protocol.LossCause, error) {
	for len(data) < int(maxOutputPart) {
		more, err := r.core.ReadOutput(c, r.id, r.offset, maxOutputPart-protocol.Bytes(len(data)))
		refusal, refused := errors.AsType[*protocol.Error](err)
		switch {
		case refused && refusal.Code == core.OutputDamaged:
			return data, protocol.LossDamaged, nil
		case refused && refusal.Code == core.OutputExpired:
			return data, protocol.LossExpired, nil
		case err != nil || len(more) == 0:
			return data, "", err
		}
		data, r.offset = append(data, more...), r.offset+protocol.Bytes(len(more))
	}
	return data, "", nil
}

// causeAtEnd returns why a stream that was read to its end is incomplete, if it is.
func (r *streamReader) causeAtEnd(c call) (protocol.LossCause, error) {
	switch end := r.core.OutputEnd(r.id); {
	case end.Loss != "":
		return end.Loss, nil
	case r.result == nil && r.offset < protocol.MaxOutput:
		return "", nil
	case r.result == nil:
		return r.findNotice(c, protocol.MaxOutput-maxNotice)
	case !r.counted() && r.result.Outcome == protocol.Lost:
		return protocol.LossHost, nil
	case end.Surplus:
		return protocol.LossDamaged, nil
	case r.offset >= protocol.MaxOutput:
		return protocol.LossLimit, nil
	case r.counted():
		return protocol.LossMissing, nil
	default:
		return r.findNotice(c, 0)
	}
}

// notices begin the lines that are release 1's only record of a loss.
var notices = map[protocol.LossCause]string{
	protocol.LossLimit:     "\n[hepor: this stream has reached ",
	protocol.LossHostDisk:  "\n[hepor: the host's disk was full; ",
	protocol.LossRetention: "\n[hepor: output is dropped here, for running jobs fill ",
}

const maxNotice = 128

// findNotice searches the stream from start to the offset for one of notices, and returns its cause.
func (r *streamReader) findNotice(c call, start protocol.Bytes) (protocol.LossCause, error) {
	var text []byte
	for search := (streamReader{core: r.core, id: r.id, offset: start}); search.offset < r.offset; {
		before := search.offset
		more, cause, err := search.readStored(c, nil)
		if err != nil || cause != "" || search.offset == before {
			return cause, err
		}
		text = append(text[max(len(text)-maxNotice, 0):], more...)
		for _, cause := range []protocol.LossCause{protocol.LossLimit, protocol.LossRetention, protocol.LossHostDisk} {
			if bytes.Contains(text, []byte(notices[cause])) {
				return cause, nil
			}
		}
	}
	return "", nil
}
