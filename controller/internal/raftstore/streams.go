package raftstore

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heporcloud/hepor/internal/backoff"
)

// redialInterval is the pause between tries at a port that refuses connections.
const redialInterval = 100 * time.Millisecond

// Streams carries Raft over TLS, and can drop connections whose other end has ceased to be a peer.
type Streams struct {
	listener net.Listener
	address  address
	tls      *tls.Config
	ctx      context.Context //nolint:containedctx // raft.StreamLayer passes none
	cancel   context.CancelFunc

	mu   sync.Mutex
	open map[*stream]bool
}

type address string

func (address) Network() string  { return "tcp" }
func (a address) String() string { return string(a) }

// NewStreams serves on a listener that peers reach at advertised. The config must have a VerifyConnection.
func NewStreams(listener net.Listener, advertised string, config *tls.Config) *Streams {
	ctx, cancel := context.WithCancel(context.Background())
	return &Streams{
		listener: listener, address: address(advertised), tls: config, ctx: ctx, cancel: cancel, open: map[*stream]bool{},
	}
}

type stream struct {
	*tls.Conn
	streams *Streams
}

func (s *Streams) track(conn *tls.Conn) *stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	tracked := &stream{Conn: conn, streams: s}
	s.open[tracked] = true
	if s.ctx.Err() != nil {
		_ = conn.NetConn().Close() // its user will find it closed
	}
	return tracked
}

// Close skips TLS's close_notify, which can block on a peer that has gone.
func (c *stream) Close() error {
	c.streams.mu.Lock()
	defer c.streams.mu.Unlock()
	delete(c.streams.open, c)
	return c.NetConn().Close()
}

// Accept implements raft.StreamLayer. The handshake runs aside, so that a silent caller holds up nobody.
func (s *Streams) Accept() (net.Conn, error) {
	raw, err := s.listener.Accept()
	if err != nil {
		return nil, err
	}
	conn := s.track(tls.Server(raw, s.tls))
	go func() {
		ctx, cancel := context.WithTimeout(s.ctx, wireTimeout)
		defer cancel()
		_ = conn.HandshakeContext(ctx) // Raft's first read reports a failure
	}()
	return conn, nil
}

// Dial implements raft.StreamLayer. It retries a refused connection until the timeout: quick failures would drive
// Raft's back-off to ten seconds, for which a restarted member would then get no entries.
func (s *Streams) Dial(to raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	for {
		raw, err := new(net.Dialer).DialContext(ctx, "tcp", string(to))
		if err == nil {
			conn := s.track(tls.Client(raw, s.tls))
			if err := conn.HandshakeContext(ctx); err != nil {
				return nil, errors.Join(err, conn.Close())
			}
			return conn, nil
		}
		if !errors.Is(err, syscall.ECONNREFUSED) {
			return nil, err
		}
		if !backoff.Sleep(ctx, redialInterval) {
			return nil, err
		}
	}
}

// Addr implements raft.StreamLayer.
func (s *Streams) Addr() net.Addr { return s.address }

func (s *Streams) all() (streams []*stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for conn := range s.open {
		streams = append(streams, conn)
	}
	return streams
}

// Recheck closes the connections that would no longer be accepted.
func (s *Streams) Recheck() {
	for _, conn := range s.all() {
		go func() { // ConnectionState waits for a handshake in progress
			if s.tls.VerifyConnection(conn.ConnectionState()) != nil {
				_ = conn.Close() // it may have been closed already
			}
		}()
	}
}

// Close ends all connections and dials. It may be called again.
func (s *Streams) Close() error {
	s.cancel()
	for _, conn := range s.all() {
		_ = conn.Close() // it may have been closed already
	}
	if err := s.listener.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}
