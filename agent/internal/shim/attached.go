package shim

import (
	"time"

	"github.com/heporcloud/hepor/agent/internal/segment"
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
)

var spoolBackoff = backoff.Policy{First: 2 * time.Millisecond, Max: 100 * time.Millisecond}

// attachedSpool takes a stream of any length, and makes the task wait while its agent or the disk is behind.
type attachedSpool struct {
	to *segment.Writer
	// ended reports whether the task's program has ended. Its remaining output is then accepted without waiting, since
	// there is little of it and Docker drops it after a short time.
	ended   func() bool
	printed protocol.Bytes
	failed  bool
}

func (s *attachedSpool) Write(data []byte) (int, error) {
	s.printed += protocol.Bytes(len(data))
	delay := spoolBackoff.First
	for rest := data; len(rest) > 0 && !s.failed; {
		if !s.to.Full() && diskHas(diskReserve) || s.ended() {
			n, err := s.to.Write(rest)
			notifyAgent(NewOutput)
			rest, s.failed = rest[n:], err != nil && !shouldRetryWrite(err)
			if err == nil {
				break
			}
		}
		time.Sleep(delay)
		delay = spoolBackoff.After(delay)
	}
	return len(data), nil
}

func (s *attachedSpool) close() protocol.Bytes {
	_ = s.to.Close() // The count shows what a failure has lost.
	return s.printed
}
