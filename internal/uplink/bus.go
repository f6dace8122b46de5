package uplink

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/heporcloud/hepor/protocol"
)

// pingEvery is also how long an answer may take. Pings are most of what an idle host and its controller do.
const pingEvery = 2 * time.Second

var dialer = net.Dialer{Timeout: 2 * time.Second}

// Strain counts the tries in a row at which controllers were there but too slow, as when a whole fleet connects at
// once. A host that gave up as quickly each time would waste their work on it, and keep them that slow for ever.
type Strain int

const mostStrain Strain = 2

// Rest returns how long to wait before the next Connect.
func (s Strain) Rest() time.Duration { return 100*time.Millisecond + rand.N(300*time.Millisecond<<s) }

func (s Strain) handshake() time.Duration { return 2*time.Second + time.Duration(s)*4*time.Second }

func (s Strain) missedPings() int { return 1 + 2*int(s) }

// Unreachable tells a controller that is not there from one that turns the agent away.
func Unreachable(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && (failure.Op == "dial" || failure.Timeout())
}

// Connect tries the controllers in random order. If all fail, a refusal is the error that says most. The connection is
// never made again; closed is closed at its end.
func (id *Identity) Connect(ctx context.Context, log *slog.Logger, strain *Strain, closed chan<- struct{},
) (*nats.Conn, error) {
	before := *strain
	*strain = 0
	failure := error(&net.OpError{Op: "dial", Err: errors.New("no controller is known")})
	for _, i := range rand.Perm(len(id.Controllers)) {
		conn, err := id.open(ctx, log, before, id.Controllers[i].Bus)
		if slow, ok := errors.AsType[*net.OpError](err); ok && slow.Op != "dial" && slow.Timeout() {
			*strain = min(before+1, mostStrain)
		}
		if err == nil {
			*strain = 0
			conn.SetClosedHandler(func(*nats.Conn) { close(closed) })
			return conn, nil
		}
		if Unreachable(failure) {
			failure = err
		}
	}
	return nil, failure
}

// dialed hands NATS a connection that is already open, since it would hide why one could not be made.
type dialed struct{ net.Conn }

func (d dialed) Dial(string, string) (net.Conn, error) { return d.Conn, nil }

func (id *Identity) open(ctx context.Context, log *slog.Logger, strain Strain, address string) (*nats.Conn, error) {
	certificate, err := id.KeyPair()
	if err != nil {
		return nil, fmt.Errorf("read the host's certificate: %w", err)
	}
	// A short wait and a new try find the end of a partition sooner than TCP's own back-off.
	dialing, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	socket, err := dialer.DialContext(dialing, "tcp", address)
	if err != nil {
		return nil, err
	}
	secure := id.trust()
	secure.Certificates = []tls.Certificate{certificate}
	conn, err := nats.Connect("tls://"+address,
		nats.SetCustomDialer(dialed{socket}), nats.SkipHostLookup(), nats.Secure(secure), nats.NoReconnect(),
		nats.Name(string(id.Host)), nats.UserInfo(string(id.Machine), ""),
		nats.CustomInboxPrefix(protocol.TopicInbox.To(id.Host)),
		nats.Timeout(strain.handshake()), nats.FlusherTimeout(time.Second+strain.handshake()),
		nats.PingInterval(pingEvery), nats.MaxPingsOutstanding(strain.missedPings()),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("on the bus", "error", err) }))
	if err != nil {
		_ = socket.Close()
	}
	return conn, err
}
