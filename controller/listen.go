package controller

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"syscall"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// The services, in the order of their ports.
const (
	apiPort = iota
	busPort
	raftPort
	routePort
	portCount
)

type ports [portCount]int

// Free ports are picked below the kernel's range for outgoing connections, so that none of those has taken one when
// the controller comes back.
const (
	lowestFreePort, freePorts = 15_000, 17_000
	portTries                 = 100
)

// listeners hold a controller's ports. NATS opens its own two, so those listeners only reserve the ports until it
// starts.
type listeners struct {
	all        [portCount]net.Listener
	ports      ports
	host       string
	advertised string
}

func listen(config *Config, remembered ports) (*listeners, error) {
	host, digits, _ := net.SplitHostPort(config.Listen) // complete has given it a port
	first, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || first+portCount > 1<<16 {
		return nil, fmt.Errorf("listen: %q is not a host and the first of %d ports", config.Listen, portCount)
	}
	l := &listeners{host: cmp.Or(host, "0.0.0.0"), advertised: cmp.Or(config.Advertise, host)}
	if l.advertised == "" || net.ParseIP(l.advertised).IsUnspecified() {
		l.advertised, err = os.Hostname()
		if err != nil {
			return nil, fmt.Errorf("find the address to advertise: %w", err)
		}
	}
	for service := range portCount {
		port := remembered[service]
		if first != 0 {
			port = int(first) + service
		}
		if err := l.open(service, port); err != nil {
			l.close()
			return nil, fmt.Errorf("%w; a controller needs %d free ports, from the one given by --listen", err, portCount)
		}
	}
	return l, nil
}

func (l *listeners) open(service, port int) (err error) {
	for range portTries {
		l.ports[service] = cmp.Or(port, lowestFreePort+rand.IntN(freePorts))
		l.all[service], err = net.Listen("tcp", net.JoinHostPort(l.host, strconv.Itoa(l.ports[service])))
		if port != 0 || !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	return err
}

func (l *listeners) release(services ...int) {
	for _, service := range services {
		if l.all[service] != nil {
			_ = l.all[service].Close() // its server may have closed it already
		}
	}
}

func (l *listeners) close() { l.release(apiPort, busPort, raftPort, routePort) }

func (l *listeners) member(name, key string, machine protocol.MachineID) state.Member {
	at := func(service int) string { return net.JoinHostPort(l.advertised, strconv.Itoa(l.ports[service])) }
	return state.Member{
		Endpoints: protocol.Endpoints{Name: name, API: at(apiPort), Bus: at(busPort)},
		Raft:      at(raftPort), Route: at(routePort), Key: key, Machine: machine,
	}
}
