package wire

import "github.com/heporcloud/hepor/protocol"

// OutputChunk is part of what an attempt on the sender's own host has printed. Sending it twice does no harm.
// One with neither Data nor Loss asks how much of the stream before Offset is held.
type OutputChunk struct {
	Attempt protocol.AttemptID `json:"attempt"`
	Stream  protocol.Stream    `json:"stream"`
	Offset  protocol.Bytes     `json:"offset"`
	Data    []byte             `json:"data"`
	// Loss, in a chunk without Data, says that the host has dropped some of the stream. LossMissing says only that it no
	// longer has what precedes Offset, which is a loss if the controllers lack that too.
	Loss protocol.LossCause `json:"loss,omitempty"`
}

// OutputAck answers an OutputChunk. With an Error other than Unavailable the agent gives up on that stream.
type OutputAck struct {
	Error *protocol.Error `json:"error,omitempty"`
	// Held is how much of the stream a majority of controllers has on disk, or an attached client has read. The next
	// chunk starts there, also where that is before the last.
	Held protocol.Bytes `json:"held"`
}
