package protocol

// Stream is one of a task's two outputs.
type Stream string

// The streams.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

// Limits on output. What a stream prints past MaxOutput is not stored, and reaches only an attached client.
const (
	MaxOutput = 64 * MiB
	MaxChunk  = 256 * KiB
)

// Streams is what went through an attempt's standard streams.
type Streams struct {
	// Stdout and Stderr count all that it printed, whether or not that was kept.
	Stdout Bytes `json:"stdout_bytes,omitempty" since:"2"`
	Stderr Bytes `json:"stderr_bytes,omitempty" since:"2"`
	// Stdin is set if it had its client's stdin throughout.
	Stdin bool `json:"stdin,omitempty" since:"2"`
}

// Printed returns the count of a stream.
func (s *Streams) Printed(stream Stream) Bytes {
	if stream == Stdout {
		return s.Stdout
	}
	return s.Stderr
}

// LossCause says why output is incomplete.
type LossCause string

// The causes.
const (
	// LossLimit means that the stream passed MaxOutput.
	LossLimit LossCause = "stream-limit"
	// LossRetention means that running jobs had filled the controllers' limit on all output.
	LossRetention LossCause = "retention-limit"
	// LossHostDisk means that the host's disk was full. The stream may go on after the gap.
	LossHostDisk LossCause = "host-disk-full"
	// LossHost means that the attempt was lost before all that it printed was known to be stored.
	LossHost LossCause = "host-lost"
	// LossExpired means that the output was removed to make room for newer.
	LossExpired LossCause = "expired"
	// LossDamaged means that stored bytes have changed, and no controller that answers has them intact.
	LossDamaged LossCause = "damaged"
	// LossMissing means that no controller has all that was printed, as after a restore.
	LossMissing LossCause = "missing"
)

// Describe completes "the output is incomplete: ...".
func (c LossCause) Describe() string {
	switch c {
	case LossLimit:
		return "only the first " + MaxOutput.String() + " of a stream are stored"
	case LossRetention:
		return "running jobs had filled the controllers' retention.output"
	case LossHostDisk:
		return "the host's disk was full"
	case LossHost:
		return "the task was lost with its host, and its last output may have been too"
	case LossExpired:
		return "it was removed to keep all output under retention.output"
	case LossDamaged:
		return "the stored copy is damaged, and no controller that answers has a good one"
	case LossMissing:
		return "no controller has all of it"
	default:
		return string(c)
	}
}

// OutputLoss says that a reader does not get all that an attempt printed to a stream.
type OutputLoss struct {
	Attempt AttemptID `json:"attempt"`
	Stream  Stream    `json:"stream"`
	Cause   LossCause `json:"cause"`
	// Missing is zero where the amount is not known.
	Missing Bytes `json:"missing_bytes,omitempty"`
}
