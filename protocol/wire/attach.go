package wire

import "github.com/heporcloud/hepor/protocol"

// InputReply answers an agent's InputPosition. It is empty while the client has sent nothing for that.
type InputReply struct {
	// Error, unless it is Unavailable, means that the client has gone and no more will come.
	Error *protocol.Error      `json:"error,omitempty"`
	Chunk *protocol.InputChunk `json:"chunk,omitempty"`
}
