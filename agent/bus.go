package agent

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/heporcloud/hepor/agent/uplink"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// bus is the agent's connection to whichever controller answers. It makes a new connection each time rather than let
// the client reconnect, so that nothing is buffered and sent late, and each uses today's certificate and members.
type bus struct {
	host        protocol.HostName
	credentials *credentials
	log         *slog.Logger
	// handlers get the messages of each topic, and connected the host's own address once they are in place.
	handlers  map[wire.Topic]func(data []byte)
	connected func(local netip.Addr)
	conn      atomic.Pointer[nats.Conn]
	// local is the host's own address on the last connection. It is set before any request can be answered.
	local atomic.Pointer[netip.Addr]
	pace  uplink.Pace
}

// askAfter is how long the bus may be unreachable before the agent asks the API whether it has moved.
const askAfter = 30 * time.Second

// keepConnected runs until ctx ends.
func (b *bus) keepConnected(ctx context.Context) {
	trouble := complaint{log: b.log, message: "cannot reach the bus; trying on"}
	for reached := time.Now(); ctx.Err() == nil; {
		conn, err := b.connect(ctx)
		if trouble.update(err); err == nil {
			b.serve(ctx, conn)
			reached = time.Now()
		} else if !uplink.Unreachable(err) {
			if b.credentials.refused(); b.credentials.unwelcome.Load() {
				pause(ctx, 5*time.Second)
			}
		} else if time.Since(reached) > askAfter {
			b.credentials.refused()
		}
		pause(ctx, b.pace.Rest())
	}
}

func (b *bus) serve(ctx context.Context, conn *uplink.Conn) {
	defer conn.Close()
	b.log.Info("connected", "controller", conn.ConnectedAddr())
	local, _ := netip.ParseAddrPort(conn.LocalAddr())
	b.credentials.unwelcome.Store(false)
	b.local.Store(new(local.Addr().Unmap()))
	b.conn.Store(conn.Conn)
	b.connected(local.Addr().Unmap())
	if err := conn.Hold(ctx); ctx.Err() == nil {
		b.log.Warn("lost the bus", "error", err)
	}
	b.conn.Store(nil)
}

func (b *bus) connect(ctx context.Context) (*uplink.Conn, error) {
	conn, err := b.credentials.current().Connect(ctx, b.log, &b.pace)
	if err != nil {
		return nil, err
	}
	if err = b.subscribe(conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (b *bus) subscribe(conn *uplink.Conn) error {
	for topic, handle := range b.handlers {
		if _, err := conn.Subscribe(topic.To(b.host), func(m *nats.Msg) { handle(m.Data) }); err != nil {
			return err
		}
	}
	return nil
}

// decoding returns a handler that reads its messages as JSON.
func decoding[T any](log *slog.Logger, handle func(*T)) func([]byte) {
	return func(data []byte) {
		message := new(T)
		if err := json.Unmarshal(data, message); err != nil {
			log.Warn("ignored a message that cannot be read", "error", err)
			return
		}
		handle(message)
	}
}

// publish drops the message if there is no connection: whatever matters is sent again.
func publish[T any](b *bus, topic wire.Topic, message *T) {
	data, err := json.Marshal(message)
	if conn := b.conn.Load(); err == nil && conn != nil && conn.IsConnected() {
		err = conn.Publish(topic.From(b.host), data)
	}
	if err != nil {
		b.log.Warn("could not send a message", "topic", topic, "error", err)
	}
}

// flush waits a moment for what has been published to arrive.
func (b *bus) flush() {
	if conn := b.conn.Load(); conn != nil {
		_ = conn.FlushTimeout(time.Second) // There is nothing else to try.
	}
}

// request asks until it has a reply that final accepts, or ctx ends.
func request[Request, Reply any](
	ctx context.Context, b *bus, topic wire.Topic, message Request, final func(*Reply) bool,
) (*Reply, error) {
	data, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}
	// The first wait is short, for a controller that died with the request. Later ones allow for a slow link.
	patience := time.Second
	for rest := 10 * time.Millisecond; ctx.Err() == nil; rest = min(2*rest, 500*time.Millisecond) {
		if conn := b.conn.Load(); conn != nil {
			waiting, cancel := context.WithTimeout(ctx, patience)
			answer, err := conn.RequestWithContext(waiting, topic.From(b.host), data)
			cancel()
			if reply := new(Reply); err == nil && json.Unmarshal(answer.Data, reply) == nil && final(reply) {
				return reply, nil
			}
			if errors.Is(err, context.DeadlineExceeded) {
				patience = min(2*patience, 8*time.Second)
			}
		}
		pause(ctx, rest)
	}
	return nil, ctx.Err()
}

// passing reports whether a controller's error may be gone at the next try.
func passing(err *protocol.Error) bool { return err != nil && err.Code == protocol.Unavailable }

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}

// nudge wakes the receiver of a channel that has room for one, unless that is due to wake anyway.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// complaint logs a failure that recurs, at most once a minute.
type complaint struct {
	log     *slog.Logger
	message string
	last    time.Time
}

func (c *complaint) update(err error) {
	if err == nil {
		c.last = time.Time{}
	} else if time.Since(c.last) > time.Minute {
		c.last = time.Now()
		c.log.Warn(c.message, "error", err)
	}
}
