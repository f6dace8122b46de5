package agent

import (
	"context"
	"io"
	"os"
	"sync"

	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/protocol"
)

// shipment sends an attempt's two spools to the controllers as they grow.
type shipment struct {
	// growth has a channel for each stream, which is closed once the spool is complete.
	growth  [2]chan struct{}
	sending sync.WaitGroup
}

func (a *agent) ship(ctx context.Context, id protocol.AttemptID, attempt platform.Attempt) *shipment {
	s := new(shipment)
	for i, stream := range []protocol.Stream{protocol.Stdout, protocol.Stderr} {
		s.growth[i] = make(chan struct{}, 1)
		s.sending.Go(func() {
			chunk := protocol.OutputChunk{Attempt: id, Stream: stream}
			for growing := true; growing; {
				select {
				case _, growing = <-s.growth[i]:
				case <-ctx.Done():
					return
				}
				if err := a.send(ctx, attempt.Output(stream), &chunk); err != nil {
					if ctx.Err() == nil {
						a.config.Log.Warn("gave up sending output", "attempt", id, "stream", stream, "error", err)
					}
					return
				}
			}
		})
	}
	return s
}

func (s *shipment) grown() {
	for _, growth := range s.growth {
		nudge(growth)
	}
}

func (s *shipment) complete() {
	for _, growth := range s.growth {
		close(growth)
	}
}

func (s *shipment) wait() { s.sending.Wait() }

// send ships a spool from chunk.Offset to its present end, and leaves the offset there. After a restart it begins at
// zero, and the first answer says how much to skip.
func (a *agent) send(ctx context.Context, path string, chunk *protocol.OutputChunk) error {
	spool, err := os.Open(path)
	if os.IsNotExist(err) {
		return nil // The shim has not got so far.
	} else if err != nil {
		return err
	}
	defer spool.Close()
	for {
		next := *chunk
		next.Data, err = io.ReadAll(io.NewSectionReader(spool, int64(chunk.Offset), int64(protocol.MaxChunk)))
		if err != nil || len(next.Data) == 0 {
			return err
		}
		ack, err := request(ctx, a.bus, protocol.TopicOutput, next, func(ack *protocol.OutputAck) bool {
			return !passing(ack.Error) && (ack.Error != nil || ack.Held != chunk.Offset)
		})
		if err != nil {
			return err
		}
		if ack.Error != nil {
			return ack.Error
		}
		chunk.Offset = ack.Held
	}
}
