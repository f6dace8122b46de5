package shim

import (
	"time"

	"github.com/heporcloud/hepor/agent/internal/segment"
	"github.com/heporcloud/hepor/protocol"
)

// attachedSpool takes a stream of any length, and makes the task wait while its agent or the disk is behind.
type attachedSpool struct {
	to *segment.Writer
	// ended reports whether the task's program has. What it left in buffers is then taken at once, since that is little
	// and Docker drops it after a short wait.
	ended   func() bool
	printed protocol.Bytes
	failed  bool
}

func (s *attachedSpool) Write(data []byte) (int, error) {
	s.printed += protocol.Bytes(len(data))
	pause := 2 * time.Millisecond
	for rest := data; len(rest) > 0 && !s.failed; {
		if !s.to.Full() && diskHas(diskReserve) || s.ended() {
			n, err := s.to.Write(rest)
			announce(NewOutput)
			if rest, s.failed = rest[n:], err != nil && !awaitsRoom(err); err == nil {
				break
			}
		}
		time.Sleep(pause)
		pause = min(2*pause, 100*time.Millisecond)
	}
	return len(data), nil
}

func (s *attachedSpool) close() protocol.Bytes {
	_ = s.to.Close() // The count shows what a failure has lost.
	return s.printed
}
