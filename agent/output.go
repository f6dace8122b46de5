package agent

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/segment"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// shipment sends an attempt's two spools to the controllers as they grow.
type shipment struct {
	// growth has a channel for each stream, which is closed once the spool is complete.
	growth  [2]chan struct{}
	sending sync.WaitGroup
}

// ship starts sending an attempt's output. The caller reports growth with grown, and the end with complete.
func ship(ctx context.Context, b *bus, id protocol.AttemptID, attempt platform.Attempt) *shipment {
	s := new(shipment)
	for i, stream := range []protocol.Stream{protocol.Stdout, protocol.Stderr} {
		s.growth[i] = make(chan struct{}, 1)
		s.sending.Go(func() {
			out := &sender{
				bus: b, spool: segment.Stream(attempt.Output(stream)),
				chunk:      wire.OutputChunk{Attempt: id, Stream: stream},
				unreported: []protocol.LossCause{protocol.LossHostDisk, protocol.LossLimit},
			}
			out.chunk.Offset = out.spool.First()
			var failure error
			for growing := true; growing; {
				select {
				case _, growing = <-s.growth[i]:
				case <-ctx.Done():
					return
				}
				if failure == nil {
					failure = out.send(ctx)
					if failure != nil && ctx.Err() == nil {
						b.log.Warn("gave up sending output", "attempt", id, "stream", stream, "error", failure)
					}
				}
				if failure != nil && ctx.Err() == nil {
					_, _ = out.spool.Release(math.MaxInt64) // An attached task would wait for that.
				}
			}
		})
	}
	return s
}

func (s *shipment) grown() {
	for _, growth := range s.growth {
		notify(growth)
	}
}

func (s *shipment) complete() {
	for _, growth := range s.growth {
		close(growth)
	}
}

func (s *shipment) wait() { s.sending.Wait() }

// sender ships one spool. After a restart it begins with what the spool still has, which the controllers skip.
type sender struct {
	bus   *bus
	spool segment.Stream
	// chunk has the offset to go on from, and no data.
	chunk wire.OutputChunk
	// unreported are the causes of lost output that the controllers have not been told of.
	unreported []protocol.LossCause
}

// send ships the spool up to its current end, and then reports any loss that the shim has marked.
func (s *sender) send(ctx context.Context) (err error) {
	marked := slices.DeleteFunc(slices.Clone(s.unreported), func(c protocol.LossCause) bool {
		return !s.spool.Marked(string(c))
	})
	for {
		next := s.chunk
		next.Data, err = s.spool.Read(next.Offset)
		if err != nil {
			return err
		} else if len(next.Data) == 0 {
			break
		}
		s.chunk.Offset, err = s.sendChunk(ctx, next)
		if err != nil {
			return err
		}
	}
	for _, cause := range marked {
		notice := s.chunk
		notice.Loss = cause
		if _, err := s.sendChunk(ctx, notice); err != nil {
			return err
		}
		s.unreported = slices.DeleteFunc(s.unreported, func(c protocol.LossCause) bool { return c == cause })
	}
	return nil
}

// sendChunk repeats a chunk until the controllers have stored some of it, and returns wire.OutputAck.Held.
func (s *sender) sendChunk(ctx context.Context, chunk wire.OutputChunk) (protocol.Bytes, error) {
	ack, err := request(ctx, s.bus, wire.TopicOutput, chunk, func(ack *wire.OutputAck) bool {
		return !isTransient(ack.Error) && (ack.Error != nil || ack.Held != chunk.Offset || len(chunk.Data) == 0)
	})
	if err != nil {
		return 0, err
	}
	if ack.Error != nil {
		return 0, ack.Error
	}
	return ack.Held, nil
}
