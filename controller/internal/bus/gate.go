package bus

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/time/rate"

	"github.com/heporcloud/hepor/controller/internal/pki"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

const (
	// replicationLag is how long an unknown host waits for its enrolment to reach this controller.
	replicationLag = 500 * time.Millisecond
	// A handshake, with the first messages after it, costs about 2 ms of CPU. A fleet that connects at once waits in line,
	// or it would keep Raft from running.
	handshakesPerCore rate.Limit = 100
	handshakesAtOnce             = 64
	maxLine                      = 5 * time.Second
)

// gate admits agents, each with one connection.
type gate struct {
	options Options
	bus     *Bus
	// password is that of the controller's own connection, which stays within the process.
	password   string
	handshakes *rate.Limiter

	mu     sync.Mutex
	open   bool
	agents map[protocol.HostName]admitted
}

type admitted struct {
	identity   state.Identity
	connection uint64
}

func newGate(options Options, bus *Bus) *gate {
	return &gate{
		options: options, bus: bus, password: rand.Text(), agents: map[protocol.HostName]admitted{},
		handshakes: rate.NewLimiter(handshakesPerCore*rate.Limit(runtime.GOMAXPROCS(0)), handshakesAtOnce),
	}
}

// greet fails the handshake while the line is too long or the gate is shut. An agent then tries another controller.
func (g *gate) greet(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	return g.options.ForAgents, g.await(hello.Context())
}

func (g *gate) await(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, maxLine)
	defer cancel()
	if g.handshakes.Wait(ctx) != nil {
		return errors.New("too many agents are connecting at once")
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.open {
		return errors.New("this controller is cut off from the leader")
	}
	return nil
}

// Check implements server.Authentication.
func (g *gate) Check(client server.ClientAuthentication) bool {
	connection := client.GetTLSConnectionState()
	if connection == nil || len(connection.VerifiedChains) == 0 {
		return subtle.ConstantTimeCompare([]byte(client.GetOpts().Password), []byte(g.password)) == 1
	}
	certificate := connection.PeerCertificates[0]
	host, isAgent := pki.HostOf(certificate)
	if !isAgent || host.Validate() != nil {
		return false
	}
	claim := state.Identity{Key: pki.KeyOf(certificate), Machine: protocol.MachineID(client.GetOpts().Username)}
	switch enrolled := g.awaitEnrolment(host, claim.Key); {
	case enrolled.Key != claim.Key:
		g.bus.log.Warnf("refused %s: its key is not enrolled", host)
		return false
	case enrolled.Machine != claim.Machine:
		g.options.Cloned(host, claim.Machine)
		return false
	}
	client.RegisterUser(&server.User{Username: string(host), Permissions: permissions(host)})
	return g.admit(host, admitted{identity: claim, connection: client.GetID()})
}

func (g *gate) awaitEnrolment(host protocol.HostName, key string) state.Identity {
	for deadline := time.Now().Add(replicationLag); ; time.Sleep(replicationLag / 25) {
		if identity, _ := g.options.Enrolled(host); identity.Key == key || time.Now().After(deadline) {
			return identity
		}
	}
}

func permissions(host protocol.HostName) *server.Permissions {
	return &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: []string{wire.Topic("*").From(host)}},
		Subscribe: &server.SubjectPermission{Allow: []string{wire.Topic(">").To(host)}},
	}
}

// admit looks at the enrolment again under the lock, so that no removal slips between a check and a Recheck.
func (g *gate) admit(host protocol.HostName, agent admitted) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if identity, _ := g.options.Enrolled(host); !g.open || identity != agent.identity {
		return false
	}
	if g.agents[host] != agent { // a client may send CONNECT again
		g.drop(host)
	}
	g.agents[host] = agent
	return true
}

func (g *gate) drop(host protocol.HostName) {
	if agent, connected := g.agents[host]; connected {
		delete(g.agents, host)
		go g.bus.server.DisconnectClientByID(agent.connection) //nolint:errcheck // it may have left by itself
	}
}

// Admit opens or shuts the bus to agents. Shutting it drops those that are connected.
func (b *Bus) Admit(open bool) {
	g := b.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open = open; !open {
		for host := range g.agents {
			g.drop(host)
		}
	}
}

// Recheck drops the agents that are no longer enrolled. It does not block.
func (b *Bus) Recheck() {
	g := b.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	for host, agent := range g.agents {
		if identity, _ := g.options.Enrolled(host); identity != agent.identity {
			g.drop(host)
		}
	}
}
