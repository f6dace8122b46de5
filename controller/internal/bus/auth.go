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
	// A handshake, with the first messages after it, costs about 2 ms of CPU. Handshakes are rate-limited, or a fleet that
	// connects at once would starve Raft.
	handshakesPerCore rate.Limit = 100
	handshakesAtOnce             = 64
	maxHandshakeWait             = 5 * time.Second
)

// authenticator admits agents, each with one connection.
type authenticator struct {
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

func newAuthenticator(options Options, bus *Bus) *authenticator {
	return &authenticator{
		options: options, bus: bus, password: rand.Text(), agents: map[protocol.HostName]admitted{},
		handshakes: rate.NewLimiter(handshakesPerCore*rate.Limit(runtime.GOMAXPROCS(0)), handshakesAtOnce),
	}
}

// beforeHandshake waits for the rate limit. It fails if that takes too long or the bus admits no agents, and the agent
// then tries another controller.
func (a *authenticator) beforeHandshake(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	return a.options.ForAgents, a.await(hello.Context())
}

func (a *authenticator) await(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, maxHandshakeWait)
	defer cancel()
	if a.handshakes.Wait(ctx) != nil {
		return errors.New("too many agents are connecting at once")
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.open {
		return errors.New("this controller is cut off from the leader")
	}
	return nil
}

// Check implements server.Authentication.
func (a *authenticator) Check(client server.ClientAuthentication) bool {
	connection := client.GetTLSConnectionState()
	if connection == nil || len(connection.VerifiedChains) == 0 {
		return subtle.ConstantTimeCompare([]byte(client.GetOpts().Password), []byte(a.password)) == 1
	}
	certificate := connection.PeerCertificates[0]
	host, isAgent := pki.HostOf(certificate)
	if !isAgent || host.Validate() != nil {
		return false
	}
	claim := state.Identity{Key: pki.KeyOf(certificate), Machine: protocol.MachineID(client.GetOpts().Username)}
	switch enrolled := a.awaitEnrolment(host, claim.Key); {
	case enrolled.Key != claim.Key:
		a.bus.log.Warnf("refused %s: its key is not enrolled", host)
		return false
	case enrolled.Machine != claim.Machine:
		a.options.Cloned(host, claim.Machine)
		return false
	}
	client.RegisterUser(&server.User{Username: string(host), Permissions: permissions(host)})
	return a.admit(host, admitted{identity: claim, connection: client.GetID()})
}

func (a *authenticator) awaitEnrolment(host protocol.HostName, key string) state.Identity {
	for deadline := time.Now().Add(replicationLag); ; time.Sleep(replicationLag / 25) {
		if identity, _ := a.options.Enrolled(host); identity.Key == key || time.Now().After(deadline) {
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
func (a *authenticator) admit(host protocol.HostName, agent admitted) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if identity, _ := a.options.Enrolled(host); !a.open || identity != agent.identity {
		return false
	}
	if a.agents[host] != agent { // a client may send CONNECT again
		a.drop(host)
	}
	a.agents[host] = agent
	return true
}

func (a *authenticator) drop(host protocol.HostName) {
	if agent, connected := a.agents[host]; connected {
		delete(a.agents, host)
		go a.bus.server.DisconnectClientByID(agent.connection) //nolint:errcheck // it may have left by itself
	}
}

// Admit opens or shuts the bus to agents. Shutting it drops those that are connected.
func (b *Bus) Admit(open bool) {
	a := b.authenticator
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open = open
	if !open {
		for host := range a.agents {
			a.drop(host)
		}
	}
}

// Recheck drops the agents that are no longer enrolled. It does not block.
func (b *Bus) Recheck() {
	a := b.authenticator
	a.mu.Lock()
	defer a.mu.Unlock()
	for host, agent := range a.agents {
		if identity, _ := a.options.Enrolled(host); identity != agent.identity {
			a.drop(host)
		}
	}
}
