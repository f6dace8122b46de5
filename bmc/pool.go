package bmc

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/heporcloud/hepor/bmc/internal/driver"
)

// Options tune a Pool. A zero field takes its default.
type Options struct {
	// Timeout bounds one request to a BMC: 15 s. A call, with its wait and all its requests, gets eight times as long.
	Timeout time.Duration
	// Backoff is how long reads skip a BMC after it failed to answer: 1 s, doubling up to 32 times that.
	Backoff time.Duration
	// RefusalBackoff is how long a refused password is not sent again: 30 minutes.
	RefusalBackoff time.Duration
}

const (
	defaultTimeout  = 15 * time.Second
	timeoutsPerCall = 8
)

// Pool holds at most one session with each BMC, and sends each BMC one request at a time. BMCs never wait for each
// other. A Pool is safe for concurrent use, and starts no goroutine that outlives a call.
type Pool struct {
	options Options
	closed  chan struct{}

	mu          sync.Mutex
	connections map[string]*connection
}

// NewPool returns an empty pool, which the caller must close.
func NewPool(options Options) *Pool {
	return &Pool{
		options: Options{
			Timeout:        cmp.Or(options.Timeout, defaultTimeout),
			Backoff:        cmp.Or(options.Backoff, time.Second),
			RefusalBackoff: cmp.Or(options.RefusalBackoff, 30*time.Minute),
		},
		closed:      make(chan struct{}),
		connections: map[string]*connection{},
	}
}

// Host returns the handle of a target. It sends nothing and is cheap: the session and the back-off are the pool's, so
// a handle may be kept or made anew for every call.
func (p *Pool) Host(target Target) (*Host, error) {
	e, err := target.parse()
	if err != nil {
		return nil, err
	}
	e.config.Timeout = p.options.Timeout
	return &Host{
		name: e.String(), system: e.config.System, login: e.login, connection: p.connection(e.config.Address),
		newDriver: func() driver.Driver { return e.kind.New(e.config) },
	}, nil
}

func (p *Pool) connection(key string) *connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.connections[key] == nil {
		p.connections[key] = newConnection(p.options, p.closed)
	}
	return p.connections[key]
}

// Close cancels the calls in progress and logs out of every BMC. It takes no context, because it has to work after
// the caller's has ended; a BMC that hangs holds it up for a few times Options.Timeout at most.
func (p *Pool) Close() error {
	p.mu.Lock()
	select {
	case <-p.closed:
	default:
		close(p.closed)
	}
	connections := slices.Collect(maps.Values(p.connections))
	p.mu.Unlock()

	failures := make([]error, len(connections))
	var all sync.WaitGroup
	for i, c := range connections {
		all.Go(func() { failures[i] = c.close() })
	}
	all.Wait()
	return errors.Join(failures...)
}
