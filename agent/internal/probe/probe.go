// Package probe runs health checks on a service's replica and reads its load metric. Every request is bounded in time
// and size. No error quotes the replica or its job, because every user may read it.
package probe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/agent/internal/cgroup"
	"github.com/heporcloud/hepor/protocol"
)

// The ports for replicas lie under those that Linux gives to outgoing connections.
const firstPort, ports = 12000, 8000

// FreePort returns a random port on which nothing listens. Two replicas that start together are very unlikely to get
// the same one, even on emulated hosts that share a machine. If they do, one fails and is restarted.
func FreePort() (uint16, error) {
	var err error
	for range 100 {
		port := firstPort + rand.IntN(ports)
		var listener net.Listener
		listener, err = net.ListenTCP("tcp", &net.TCPAddr{Port: port})
		if err == nil {
			return uint16(port), listener.Close()
		}
	}
	return 0, fmt.Errorf("find a free port for the replica: %w", err)
}

// Target is a replica.
type Target struct {
	Address netip.AddrPort
	// The rest is for a command. Group is the replica's cgroup.
	Account account.Account
	Group   cgroup.Group
	Dir     string
	Env     []string
}

var errLate = errors.New("it did not answer in time")

// Check probes once.
func (t Target) Check(ctx context.Context, check protocol.HealthCheck) (err error) {
	ctx, cancel := context.WithTimeout(ctx, check.Timeout.Std())
	defer cancel()
	switch check.Kind {
	case protocol.HealthHTTP:
		return t.get(ctx, check.Path, func(io.Reader) error { return nil })
	case protocol.HealthTCP:
		return t.connect(ctx)
	case protocol.HealthCommand:
		return t.run(ctx, check.Command)
	default:
		return nil
	}
}

// forwardTime is how long a forwarder is given to find that nothing listens behind it.
const forwardTime = 100 * time.Millisecond

// connect also waits briefly for the connection to stay open, since Docker's and QEMU's forwarders accept any
// connection and then close it.
func (t Target) connect(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", t.Address.String())
	if err != nil {
		return cause(ctx, err)
	}
	defer conn.Close()
	_ = conn.SetReadDeadline(time.Now().Add(forwardTime)) // fails only on a closed connection, as the read then does
	if _, err := conn.Read(make([]byte, 1)); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return cause(ctx, err)
	}
	return nil
}

// get follows no redirect and uses no proxy, so a replica cannot send the agent anywhere else.
func (t Target) get(ctx context.Context, path string, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+t.Address.String()+path, nil)
	if err != nil {
		return errors.New("its path is not valid in a URL")
	}
	request.Header.Set("User-Agent", "hepor-agent")
	transport := http.Transport{DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 64 << 10}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return cause(ctx, err)
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusOK || response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	if err = read(response.Body); err != nil && ctx.Err() != nil {
		return errLate
	}
	return err
}

func cause(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil || errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded):
		return errLate
	case errors.Is(err, syscall.ECONNREFUSED):
		return errors.New("nothing listens on its port")
	case errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET):
		return errors.New("the connection was closed at once")
	default:
		return errors.New("it gave no valid answer")
	}
}
