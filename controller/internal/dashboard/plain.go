package dashboard

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"
)

const (
	// tlsHandshake is the first byte of every TLS connection, and of no HTTP request.
	tlsHandshake     = 0x16
	firstByteTimeout = time.Minute
)

// Listen accepts both TLS and plain connections on one port. A browser knows nothing of the cluster's CA, but counts
// plain HTTP on loopback as secure, so it can open the dashboard there without a warning. Use it with Plain.
func Listen(inner net.Listener, config *tls.Config) net.Listener {
	l := &listener{Listener: inner, config: config, ready: make(chan accepted)}
	l.open, l.end = context.WithCancel(context.Background())
	go l.run()
	return l
}

type accepted struct {
	conn net.Conn
	err  error
}

type listener struct {
	net.Listener
	config *tls.Config
	ready  chan accepted
	open   context.Context
	end    context.CancelFunc
}

func (l *listener) run() {
	defer l.end()
	for l.open.Err() == nil {
		switch conn, err := l.Listener.Accept(); {
		case err == nil:
			go l.classify(conn) // a caller that says nothing must not hold up the others
		case errors.Is(err, net.ErrClosed):
			return
		default:
			l.pass(accepted{err: err})
		}
	}
}

func (l *listener) classify(conn net.Conn) {
	stop := context.AfterFunc(l.open, func() { _ = conn.Close() })
	reader := bufio.NewReaderSize(conn, 0)
	_ = conn.SetReadDeadline(time.Now().Add(firstByteTimeout)) // if it fails, so does the read
	first, err := reader.Peek(1)
	_ = conn.SetReadDeadline(time.Time{})
	if !stop() || err != nil {
		_ = conn.Close()
		return
	}
	conn = &peeked{Conn: conn, reader: reader}
	if first[0] == tlsHandshake {
		conn = tls.Server(conn, l.config)
	}
	if !l.pass(accepted{conn: conn}) {
		_ = conn.Close()
	}
}

func (l *listener) pass(next accepted) bool {
	select {
	case l.ready <- next:
		return true
	case <-l.open.Done():
		return false
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case next := <-l.ready:
		return next.conn, next.err
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.end()
	return l.Listener.Close()
}

type peeked struct {
	net.Conn
	reader *bufio.Reader
}

func (p *peeked) Read(data []byte) (int, error) { return p.reader.Read(data) }

// Plain answers a request that came without TLS. It serves only this machine, under a name of its own, so that no other
// site's name can be pointed at it. Everybody else is sent to HTTPS.
func Plain(w http.ResponseWriter, r *http.Request, next http.Handler) {
	secure := url.URL{Scheme: "https", Host: r.Host, Path: "/"}
	caller, _ := netip.ParseAddrPort(r.RemoteAddr)
	named, _ := netip.ParseAddr(secure.Hostname())
	switch {
	case caller.Addr().IsLoopback() && (named.IsLoopback() || secure.Hostname() == "localhost"):
		next.ServeHTTP(w, r)
	case r.Method == http.MethodGet && r.URL.Path == "/":
		http.Redirect(w, r, secure.String(), http.StatusTemporaryRedirect)
	default:
		http.Error(w, "plain HTTP is served only on loopback; use https://", http.StatusBadRequest)
	}
}
