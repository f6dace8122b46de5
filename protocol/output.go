package protocol

// Stream is one of a task's two outputs.
type Stream string

// The streams.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

// Limits on output. Past MaxOutput an agent drops what a stream prints, and says so in that stream.
const (
	MaxOutput = 64 * MiB
	MaxChunk  = 256 * KiB
)

// OutputChunk is part of what an attempt on the sender's own host has printed. Sending it twice does no harm.
type OutputChunk struct {
	Attempt AttemptID `json:"attempt"`
	Stream  Stream    `json:"stream"`
	Offset  Bytes     `json:"offset"`
	Data    []byte    `json:"data"`
}

// OutputAck answers an OutputChunk. With an Error other than Unavailable the agent gives up on that stream.
type OutputAck struct {
	Error *Error `json:"error,omitempty"`
	// Held is how much of the stream a majority of controllers has on disk. The next chunk starts there, also where that
	// is before the last.
	Held Bytes `json:"held"`
}
