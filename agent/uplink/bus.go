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

const maxStrain = 2

// Pace is how long a host waits for its controllers. The zero value suits a small fleet. One goroutine connects and
// holds, and any may set the patience.
type Pace struct {
	patience atomic.Int64
	// strain counts the tries in a row at which controllers were there but too slow or busy, as when a whole fleet
	// connects at once. A host that gave up as quickly each time would waste their work on it, and keep them so for ever.
	strain int
}

// SetPatience follows wire.AgentConfig.Patience.
func (p *Pace) SetPatience(patience protocol.Duration) { p.patience.Store(int64(patience)) }

func (p *Pace) answer() time.Duration {
	return max(protocol.Duration(p.patience.Load()), wire.MinTimeout).Std()
}

func (p *Pace) handshake() time.Duration { return p.answer() + time.Duration(p.strain)*4*time.Second }

// Rest returns how long to wait before the next Connect. It spreads a large fleet over some seconds.
func (p *Pace) Rest() time.Duration {
	return 100*time.Millisecond + rand.N(300*time.Millisecond<<p.strain+p.answer()-wire.MinTimeout.Std())
}

// Unreachable tells a controller that is not there, or takes nobody now, from one that turns this host away.
func Unreachable(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial" || strained(err)
}

// internalError is the TLS alert of a controller that takes nobody now.
const internalError tls.AlertError = 80

func strained(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	// The type of an alert that has been received is not exported.
	return ok && failure.Op != "dial" && (failure.Timeout() || failure.Err.Error() == internalError.Error())
}

// Conn is a connection to the bus. It is never made again, so that nothing is buffered and sent late.
type Conn struct {
	*nats.Conn
	pace   *Pace
	closed chan struct{}
}

// Connect tries the controllers in random order. If all fail, a refusal is the error that says most.
func (id *Identity) Connect(ctx context.Context, log *slog.Logger, pace *Pace) (*Conn, error) {
	failure, slow := error(&net.OpError{Op: "dial", Err: errors.New("no controller is known")}), false
	for _, i := range rand.Perm(len(id.Controllers)) {
		conn, err := id.open(ctx, log, pace, id.Controllers[i].Bus)
		if err == nil {
			return conn, nil
		}
		if slow = slow || strained(err); Unreachable(failure) {
			failure = err
		}
	}
	if pace.strain = min(pace.strain+1, maxStrain); !slow {
		pace.strain = 0
	}
	return nil, failure
}

// Hold pings the controller until the connection is lost, a ping goes unanswered or ctx ends, and says which. Its
// first ping may take as long as the handshake could.
func (c *Conn) Hold(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-c.closed:
			return cmp.Or(c.LastError(), nats.ErrConnectionClosed)
		case <-time.After(c.pace.answer()):
		}
		waiting, cancel := context.WithTimeout(ctx, c.pace.handshake())
		err := c.FlushWithContext(waiting)
		if cancel(); err != nil {
			return fmt.Errorf("ping the controller: %w", err)
		}
		c.pace.strain = 0
	}
}

// dialed hands NATS a connection that is already open, since it would hide why one could not be made.
type dialed struct{ net.Conn }

func (d dialed) Dial(string, string) (net.Conn, error) { return d.Conn, nil }

func (id *Identity) open(ctx context.Context, log *slog.Logger, pace *Pace, address string) (*Conn, error) {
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
	c := &Conn{pace: pace, closed: make(chan struct{})}
	c.Conn, err = nats.Connect("tls://"+address,
		nats.SetCustomDialer(dialed{socket}), nats.SkipHostLookup(), nats.Secure(secure), nats.NoReconnect(),
		nats.Name(string(id.Host)), nats.UserInfo(string(id.Machine), ""),
		nats.CustomInboxPrefix(wire.TopicInbox.To(id.Host)),
		nats.Timeout(pace.handshake()), nats.FlusherTimeout(time.Second+pace.handshake()),
		nats.ClosedHandler(func(*nats.Conn) { close(c.closed) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("on the bus", "error", err) }))
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	return c, nil
}
