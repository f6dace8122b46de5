package uplink

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

var dialer = net.Dialer{Timeout: 2 * time.Second}

const maxOverloads = 2

// Timeouts says how long a host waits for its controllers. The zero value suits a small fleet. One goroutine calls
// Connect and KeepAlive, and any may call SetBase.
type Timeouts struct {
	base atomic.Int64
	// overloads counts the consecutive connection attempts that found the controllers too slow or busy, as when a whole
	// fleet connects at once. It lengthens the timeouts: hosts that kept giving up early would keep the controllers
	// overloaded.
	overloads int
}

// SetBase sets how long a controller may take to answer, from wire.AgentConfig.Timeout.
func (t *Timeouts) SetBase(base protocol.Duration) { t.base.Store(int64(base)) }

func (t *Timeouts) answer() time.Duration {
	return max(protocol.Duration(t.base.Load()), wire.MinTimeout).Std()
}

func (t *Timeouts) handshake() time.Duration {
	return t.answer() + time.Duration(t.overloads)*4*time.Second
}

// ReconnectDelay returns how long to wait before the next Connect. It spreads a large fleet over some seconds.
func (t *Timeouts) ReconnectDelay() time.Duration {
	return 100*time.Millisecond + rand.N(300*time.Millisecond<<t.overloads+t.answer()-wire.MinTimeout.Std())
}

// Unreachable reports whether err means that a controller is absent or overloaded, and not that it rejects this host.
func Unreachable(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial" || overloaded(err)
}

// internalError is the TLS alert by which a controller sheds load.
const internalError tls.AlertError = 80

func overloaded(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	// The type of an alert that has been received is not exported.
	return ok && failure.Op != "dial" && (failure.Timeout() || failure.Err.Error() == internalError.Error())
}

// Conn is a connection to the bus. It never reconnects, so that nothing is buffered and sent late.
type Conn struct {
	*nats.Conn
	timeouts *Timeouts
	closed   chan struct{}
}

// Connect tries the controllers in random order. If all fail, it prefers to return a rejection, which says the most.
func (id *Identity) Connect(ctx context.Context, log *slog.Logger, timeouts *Timeouts) (*Conn, error) {
	failure, slow := error(&net.OpError{Op: "dial", Err: errors.New("no controller is known")}), false
	for _, i := range rand.Perm(len(id.Controllers)) {
		conn, err := id.open(ctx, log, timeouts, id.Controllers[i].Bus)
		if err == nil {
			return conn, nil
		}
		slow = slow || overloaded(err)
		if Unreachable(failure) {
			failure = err
		}
	}
	timeouts.overloads = min(timeouts.overloads+1, maxOverloads)
	if !slow {
		timeouts.overloads = 0
	}
	return nil, failure
}

// KeepAlive pings the controller until the connection is lost, a ping goes unanswered or ctx ends, and says which. Its
// first ping may take as long as the handshake could.
func (c *Conn) KeepAlive(ctx context.Context) error {
	for {
		pingDue := time.After(c.timeouts.answer())
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-c.closed:
			return cmp.Or(c.LastError(), nats.ErrConnectionClosed)
		case <-pingDue:
		}
		waiting, cancel := context.WithTimeout(ctx, c.timeouts.handshake())
		err := c.FlushWithContext(waiting)
		cancel()
		if err != nil {
			return fmt.Errorf("ping the controller: %w", err)
		}
		c.timeouts.overloads = 0
	}
}

// dialed hands NATS a connection that is already open, since it would hide why one could not be made.
type dialed struct{ net.Conn }

func (d dialed) Dial(string, string) (net.Conn, error) { return d.Conn, nil }

func (id *Identity) open(ctx context.Context, log *slog.Logger, timeouts *Timeouts, address string) (*Conn, error) {
	// A short wait and a new try find the end of a partition sooner than TCP's own back-off.
	dialing, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	socket, err := dialer.DialContext(dialing, "tcp", address)
	if err != nil {
		return nil, err
	}
	secure := id.trust()
	secure.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		certificate, err := id.KeyPair()
		if err != nil {
			return nil, fmt.Errorf("read the host's certificate: %w", err)
		}
		return &certificate, nil
	}
	c := &Conn{timeouts: timeouts, closed: make(chan struct{})}
	c.Conn, err = nats.Connect("tls://"+address,
		nats.SetCustomDialer(dialed{socket}), nats.SkipHostLookup(), nats.Secure(secure), nats.NoReconnect(),
		nats.Name(string(id.Host)), nats.UserInfo(string(id.Machine), ""),
		nats.CustomInboxPrefix(wire.TopicInbox.To(id.Host)),
		nats.Timeout(timeouts.handshake()), nats.FlusherTimeout(time.Second+timeouts.handshake()),
		nats.ClosedHandler(func(*nats.Conn) { close(c.closed) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("on the bus", "error", err) }))
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	return c, nil
}
