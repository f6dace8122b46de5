// Package hollow runs hosts for load tests, thousands to a process. Each enrols, connects and decides as a real agent
// does, with the same code, and sends statistics at the cluster's heartbeat. Its tasks only pretend to run, it stores
// nothing, and it has no BMC.
package hollow

import (
	"context"
	"fmt"
	"net/netip"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

const (
	// joiningAtOnce keeps the TLS handshakes of many hosts from overloading one process.
	joiningAtOnce = 32
	// joinTries allows for an election.
	joinTries = 5
)

// Config describes the hosts hollow-First and those after it.
type Config struct {
	// Controllers are API addresses, which must be on loopback.
	Controllers []string
	// Token is a protocol.JoinToken as text.
	Token        string
	First, Count int
	Cores        protocol.CPU
}

// Name returns the name of a host by its number.
func Name(number int) protocol.HostName { return protocol.HostName(fmt.Sprintf("hollow-%d", number)) }

// Tally is what some hosts have seen.
type Tally struct {
	// Connected counts the hosts on the bus, and Connections all that they have ever made.
	Connected, Connections int
	// Settled counts the connected hosts whose every report the leader has seen, by that leader's term.
	Settled map[wire.Term]int
	// Acknowledged counts the attempts whose start the leader has committed and said so, and Finished those whose result.
	Acknowledged, Finished int
	// Killed counts the attempts that the leader gave up while they ran.
	Running, Killed int
}

// Add counts other's hosts too.
func (t *Tally) Add(other Tally) {
	t.Connected, t.Connections = t.Connected+other.Connected, t.Connections+other.Connections
	t.Acknowledged, t.Finished = t.Acknowledged+other.Acknowledged, t.Finished+other.Finished
	t.Running, t.Killed = t.Running+other.Running, t.Killed+other.Killed
	if t.Settled == nil {
		t.Settled = map[wire.Term]int{}
	}
	for term, hosts := range other.Settled {
		t.Settled[term] += hosts
	}
}

// fleet is the hosts of one process. They keep one tally, so that reading it costs the same at any size.
type fleet struct {
	mu    sync.Mutex
	tally Tally
}

func (f *fleet) count(change func(*Tally)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.tally)
}

// start returns once all hosts have enrolled. They run until ctx ends.
func start(ctx context.Context, config Config) (*fleet, error) {
	var token protocol.JoinToken
	if err := token.UnmarshalText([]byte(config.Token)); err != nil {
		return nil, err
	}
	for _, address := range config.Controllers {
		if parsed, err := netip.ParseAddrPort(address); err != nil || !parsed.Addr().IsLoopback() {
			return nil, fmt.Errorf("%q is not on loopback; hollow hosts would swallow a real cluster's jobs", address)
		}
	}
	f := &fleet{tally: Tally{Settled: map[wire.Term]int{}}}
	joining, joinCtx := errgroup.WithContext(ctx)
	joining.SetLimit(joiningAtOnce)
	for number := config.First; number < config.First+config.Count; number++ {
		joining.Go(func() error {
			h := newHost(f, number, config.Cores)
			if err := h.join(joinCtx, config.Controllers, token); err != nil {
				return fmt.Errorf("join as %s: %w", h.id.Host, err)
			}
			go h.keepConnected(ctx)
			return nil
		})
	}
	return f, joining.Wait()
}
