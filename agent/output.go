package agent

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"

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

// ship starts sending an attempt's output, and starts again in each new epoch. The caller reports growth with grown,
// and the end with complete.
func ship(ctx context.Context, b *bus, epochs *epochWatch, id protocol.AttemptID, attempt platform.Attempt) *shipment {
	s := new(shipment)
	for i, stream := range []protocol.Stream{protocol.Stdout, protocol.Stderr} {
		s.growth[i] = make(chan struct{}, 1)
		s.sending.Go(func() {
			epochs.repeat(ctx, func(ctx context.Context) {
				out := &sender{
					bus: b, spool: segment.Stream(attempt.Output(stream)),
					chunk:      wire.OutputChunk{Attempt: id, Stream: stream},
					unreported: []protocol.LossCause{protocol.LossHostDisk, protocol.LossLimit},
				}
				out.run(ctx, s.growth[i])
			})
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

// sender ships one spool from its beginning. The controllers skip what they have already.
type sender struct {
	bus   *bus
	spool segment.Stream
	// chunk has the offset to go on from, and no data.
	chunk wire.OutputChunk
	// unreported are the causes of lost output that the controllers have not been told of.
	unreported []protocol.LossCause
	// conn was the bus's connection when the last chunk was first sent.
	conn *nats.Conn
}

// run sends the spool as it grows, until growth is closed and all is sent, or ctx ends.
func (s *sender) run(ctx context.Context, growth <-chan struct{}) {
	failure := s.begin(ctx)
	for growing := true; failure == nil; {
		failure = s.send(ctx)
		if failure == nil && !growing {
			failure = s.confirm(ctx)
		}
		if failure != nil || !growing {
			break
		}
		select {
		case _, growing = <-growth:
		case <-ctx.Done():
			return
		}
	}
	if failure != nil && ctx.Err() == nil {
		s.bus.log.Warn("gave up sending output", "attempt", s.chunk.Attempt, "stream", s.chunk.Stream, "error", failure)
		s.discard(ctx, growth)
	}
}

// begin goes to the start of the spool, and tells the controllers if that is not the start of the stream.
func (s *sender) begin(ctx context.Context) (err error) {
	s.chunk.Offset = s.spool.First()
	if s.chunk.Offset > 0 {
		notice := s.chunk
		notice.Loss = protocol.LossMissing
		_, err = s.sendChunk(ctx, notice)
	}
	return err
}

// confirm asks the controllers whether they still hold the complete stream, if the connection has broken since they
// said so, and sends what they lack. They may be restored ones, and the attempt's result ends all sending.
func (s *sender) confirm(ctx context.Context) (err error) {
	unbroken := s.conn != nil && s.conn == s.bus.conn.Load() && s.conn.IsConnected()
	if unbroken || s.chunk.Offset == 0 || s.chunk.Offset >= protocol.MaxOutput {
		return nil
	}
	held, err := s.sendChunk(ctx, s.chunk)
	if err != nil || held >= s.chunk.Offset {
		return err
	}
	s.chunk.Offset = held
	return s.send(ctx)
}

// discard releases the spool as it grows, since an attached task would wait for that.
func (s *sender) discard(ctx context.Context, growth <-chan struct{}) {
	for growing := true; growing; {
		_, _ = s.spool.Release(math.MaxInt64) // it is tried again at the next growth
		select {
		case _, growing = <-growth:
		case <-ctx.Done():
			return
		}
	}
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
	s.conn = s.bus.conn.Load()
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
