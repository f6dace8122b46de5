package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

const (
	defaultPort  = "7420"
	maxAddresses = 32
)

// controllers connects to whichever controller answers first, giving the preferred one a head start.
type controllers struct {
	tls    *tls.Config
	timing *timing

	mutex     sync.Mutex
	addresses []string
	preferred int
	// named is the latest protocol.ControllersHeader.
	named string
}

func newControllers(addresses []string, roots *x509.CertPool, timing *timing) *controllers {
	c := &controllers{
		tls:    &tls.Config{RootCAs: roots, ServerName: protocol.ServerName, MinVersion: tls.VersionTLS13},
		timing: timing,
	}
	c.add(addresses)
	return c
}

// learn adds the addresses in a protocol.ControllersHeader.
func (c *controllers) learn(header string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if header != "" && header != c.named {
		c.named = header
		c.add(strings.Split(header, ","))
	}
}

func (c *controllers) members() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return strings.FieldsFunc(c.named, func(r rune) bool { return r == ',' })
}

func (c *controllers) add(addresses []string) {
	for _, address := range addresses {
		address = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(address), "https://"), "/")
		if _, _, err := net.SplitHostPort(address); err != nil && address != "" {
			address = net.JoinHostPort(strings.Trim(address, "[]"), defaultPort)
		}
		if address != "" && len(c.addresses) < maxAddresses && !slices.Contains(c.addresses, address) {
			c.addresses = append(c.addresses, address)
		}
	}
}

func (c *controllers) list() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Clone(c.addresses)
}

func (c *controllers) inOrder() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Concat(c.addresses[c.preferred:], c.addresses[:c.preferred])
}

// avoid makes an address the last to be tried.
func (c *controllers) avoid(address string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.preferred = (slices.Index(c.addresses, address) + 1) % len(c.addresses)
}

type dialResult struct {
	conn           net.Conn
	err            error
	badCertificate bool
}

// dial tries the addresses in parallel, with staggered starts, and returns the first whose TLS handshake succeeds. A
// TCP connection would not be proof enough, since the kernel of a hung controller still accepts one.
func (c *controllers) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	waiting, results := c.inOrder(), make(chan dialResult)
	var causes []string
	var cause error
	for count := len(waiting); len(causes) < count; {
		var headStart <-chan time.Time
		if len(waiting) > 0 {
			go c.dialOne(ctx, waiting[0], results)
			waiting, headStart = waiting[1:], time.After(c.timing.stagger)
		}
		select {
		case <-headStart:
		case <-ctx.Done():
			return nil, ctx.Err()
		case result := <-results:
			if result.err == nil {
				return result.conn, nil
			}
			causes = append(causes, result.err.Error())
			if result.badCertificate {
				cause = ErrCertificate
			}
		}
	}
	failure := protocol.Unavailable.Errorf("no controller can be reached (%s); check that one is running there",
		strings.Join(causes, "; "))
	failure.Cause = cause
	return nil, failure
}

func (c *controllers) dialOne(ctx context.Context, address string, results chan<- dialResult) {
	conn, err := c.connect(ctx, address)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	if err != nil {
		err = fmt.Errorf("%s: %w", address, simplifyError(err))
	}
	select {
	case results <- dialResult{conn: conn, err: err, badCertificate: badCertificate}:
	case <-ctx.Done():
		if conn != nil {
			_ = conn.Close()
		}
	}
}

func (c *controllers) connect(ctx context.Context, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timing.connect)
	defer cancel()
	plain, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	secure := tls.Client(&namedConn{Conn: plain, address: address}, c.tls)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = plain.Close()
		return nil, err
	}
	return secure, nil
}

func simplifyError(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return errNoAnswer
	}
	if _, foreign := errors.AsType[x509.UnknownAuthorityError](err); foreign {
		return errors.New("its certificate is not from the CA in the client file, so it belongs to another cluster")
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Err
	}
	return err
}

// namedConn remembers the address as the client file spells it.
type namedConn struct {
	net.Conn
	address string
}

func addressOf(conn net.Conn) string {
	if secure, ok := conn.(*tls.Conn); ok {
		if named, ok := secure.NetConn().(*namedConn); ok {
			return named.address
		}
	}
	return conn.RemoteAddr().String()
}
