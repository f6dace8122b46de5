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
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// bus is the agent's connection to whichever controller answers. It opens a new connection after each failure instead
// of letting the client reconnect, so that nothing is buffered and sent late, and so that each connection uses the
// current certificate and list of controllers.
type bus struct {
	host        protocol.HostName
	credentials *credentials
	log         *slog.Logger
	// handlers receive the messages of each topic. connected is called with the host's own address once they are
	// subscribed.
	handlers  map[wire.Topic]func(data []byte)
	connected func(local netip.Addr)
	conn      atomic.Pointer[nats.Conn]
	// local is the host's own address on the last connection. It is set before any request can be answered.
	local    atomic.Pointer[netip.Addr]
	timeouts uplink.Timeouts
}

// rediscoverAfter is how long the bus may be unreachable before the agent asks the API whether it has moved.
const rediscoverAfter = 30 * time.Second

// keepConnected runs until ctx ends.
func (b *bus) keepConnected(ctx context.Context) {
	failures := throttledLog{log: b.log, message: "cannot reach the bus; trying on"}
	for reached := time.Now(); ctx.Err() == nil; {
		conn, err := b.connect(ctx)
		failures.update(err)
		switch {
		case err == nil:
			b.serve(ctx, conn)
			reached = time.Now()
		case !uplink.Unreachable(err):
			b.credentials.requestRenewal()
			if b.credentials.rejected.Load() {
				backoff.Sleep(ctx, 5*time.Second)
			}
		case time.Since(reached) > rediscoverAfter:
			b.credentials.requestRenewal()
		}
		backoff.Sleep(ctx, b.timeouts.ReconnectDelay())
	}
}

// localAddress returns the host's own address on the last connection. There must have been one.
func (b *bus) localAddress() netip.Addr { return *b.local.Load() }

func (b *bus) serve(ctx context.Context, conn *uplink.Conn) {
	defer conn.Close()
	b.log.Info("connected", "controller", conn.ConnectedAddr())
	local, _ := netip.ParseAddrPort(conn.LocalAddr())
	b.credentials.rejected.Store(false)
	b.local.Store(new(local.Addr().Unmap()))
	b.conn.Store(conn.Conn)
	b.connected(local.Addr().Unmap())
	if err := conn.KeepAlive(ctx); ctx.Err() == nil {
		b.log.Warn("lost the bus", "error", err)
	}
	b.conn.Store(nil)
}

func (b *bus) connect(ctx context.Context) (*uplink.Conn, error) {
	conn, err := b.credentials.current().Connect(ctx, b.log, &b.timeouts)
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

// publish sends a message, or drops it if there is no connection. The core resends what must arrive.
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

var (
	requestBackoff = backoff.Policy{First: 10 * time.Millisecond, Max: 500 * time.Millisecond}
	// The first timeout is short, in case the controller died with the request. Later ones allow for a slow link.
	requestTimeouts = backoff.Policy{First: time.Second, Max: 8 * time.Second}
)

// request repeats a request until it has a reply that final accepts, or ctx ends.
func request[Request, Reply any](
	ctx context.Context, b *bus, topic wire.Topic, message Request, final func(*Reply) bool,
) (*Reply, error) {
	data, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}
	timeout := requestTimeouts.First
	for range requestBackoff.Tries(ctx) {
		conn := b.conn.Load()
		if conn == nil {
			continue
		}
		waiting, cancel := context.WithTimeout(ctx, timeout)
		answer, err := conn.RequestWithContext(waiting, topic.From(b.host), data)
		cancel()
		if reply := new(Reply); err == nil && json.Unmarshal(answer.Data, reply) == nil && final(reply) {
			return reply, nil
		}
		if errors.Is(err, context.DeadlineExceeded) {
			timeout = requestTimeouts.After(timeout)
		}
	}
	return nil, ctx.Err()
}

// isTransient reports whether a controller's error may be gone at the next try.
func isTransient(err *protocol.Error) bool { return err != nil && err.Code == protocol.Unavailable }
