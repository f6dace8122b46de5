// Package bus is one controller's NATS server, clustered with the others', and its connection to it. It decides who
// may connect and on which subjects, and does not look at what messages mean.
package bus

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// MaxMessage has room for the largest job with every byte escaped.
	MaxMessage = 4 * protocol.MiB
	// handshakeTimeout is generous, since a whole fleet may connect at once.
	handshakeTimeout = 10 * time.Second
)

// Options describe a server.
type Options struct {
	Self state.Member
	// Host is the address to listen on. The ports are those in Self.
	Host string
	// Routes are the other members'. One that joins later finds this server by itself.
	Routes              []string
	ForAgents, ForPeers *tls.Config
	// Enrolled returns a host's identity, and false if it has none.
	Enrolled func(protocol.HostName) (state.Identity, bool)
	// Cloned is told of a host's key in use on another machine. Lost is told when messages have been dropped.
	Cloned func(host protocol.HostName, machine protocol.MachineID)
	Lost   func()
	Log    *slog.Logger
}

// Bus is a running server. It is safe for concurrent use.
type Bus struct {
	server        *server.Server
	conn          *nats.Conn
	authenticator *authenticator
	log           *throttledLog
}

// Start starts a server that admits no agent yet.
func Start(o Options) (*Bus, error) {
	b := &Bus{log: &throttledLog{log: o.Log, fatal: make(chan string, 1)}}
	b.authenticator = newAuthenticator(o, b)
	var err error
	b.server, err = server.NewServer(b.serverOptions(o))
	if err != nil {
		return nil, fmt.Errorf("start the bus: %w", err)
	}
	b.server.SetLogger(b.log, false, false)
	b.server.Start()
	err = b.awaitListeners()
	if err == nil {
		b.conn, err = nats.Connect("", nats.InProcessServer(b.server), nats.UserInfo("controller", b.authenticator.password),
			nats.Timeout(handshakeTimeout), nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond),
			nats.ReconnectBufSize(-1), nats.ReconnectHandler(func(*nats.Conn) { o.Lost() }),
			nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
				b.log.Warnf("%v", err)
				if errors.Is(err, nats.ErrSlowConsumer) {
					o.Lost()
				}
			}))
	}
	if err != nil {
		b.server.Shutdown()
		return nil, fmt.Errorf("start the bus: %w", err)
	}
	return b, nil
}

func (b *Bus) awaitListeners() error {
	for !b.server.ReadyForConnections(100 * time.Millisecond) {
		select {
		case cause := <-b.log.fatal:
			return errors.New(cause)
		default:
		}
	}
	return nil
}

func port(address string) int {
	_, digits, _ := net.SplitHostPort(address)
	number, _ := strconv.Atoi(digits) // the controller made the address
	return number
}

func (b *Bus) serverOptions(o Options) *server.Options {
	forAgents := o.ForAgents.Clone()
	forAgents.GetConfigForClient = b.authenticator.beforeHandshake
	options := &server.Options{
		ServerName: o.Self.Name, Host: o.Host, Port: port(o.Self.Bus), NoSigs: true, NoSystemAccount: true,
		TLSConfig: forAgents, TLSVerify: true,
		TLSTimeout: handshakeTimeout.Seconds(), AuthTimeout: handshakeTimeout.Seconds(),
		CustomClientAuthentication: b.authenticator,
		MaxPayload:                 int32(MaxMessage), MaxSubs: 32, PingInterval: 30 * time.Second,
		Cluster: server.ClusterOpts{
			Name: "hepor", Host: o.Host, Port: port(o.Self.Route), Advertise: o.Self.Route, NoAdvertise: true,
			TLSConfig: o.ForPeers, TLSTimeout: handshakeTimeout.Seconds(), AuthTimeout: handshakeTimeout.Seconds(),
			PoolSize: -1, Compression: server.CompressionOpts{Mode: server.CompressionOff},
			PingInterval: 2 * time.Second, MaxPingsOut: 3,
		},
	}
	for _, route := range o.Routes {
		options.Routes = append(options.Routes, &url.URL{Scheme: "nats-route", Host: route})
	}
	return options
}

// Close ends all connections.
func (b *Bus) Close() {
	b.conn.Close()
	b.server.Shutdown()
	b.server.WaitForShutdown()
}

// Routes returns the names of the controllers that the server has a route to.
func (b *Bus) Routes() (names []string) {
	if routes, err := b.server.Routez(nil); err == nil {
		for _, route := range routes.Routes {
			names = append(names, route.RemoteName)
		}
	}
	return names
}
