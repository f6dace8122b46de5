// Package peer connects two hosts by TLS, for a migration or an srun step. Both derive the same certificate from a
// shared key, and so prove that they have it. The package knows nothing of what they send.
package peer

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"time"
)

const handshakeTime = 20 * time.Second

// Secret derives from a migration's key the one for a purpose.
func Secret(key []byte, purpose string) []byte {
	sum := sha256.Sum256(append([]byte("hepor move "+purpose+"\x00"), key...))
	return sum[:]
}

func config(key []byte) (*tls.Config, error) {
	if len(key) == 0 {
		return nil, errors.New("there is no key")
	}
	private := ed25519.NewKeyFromSeed(Secret(key, "peer"))
	public, _ := private.Public().(ed25519.PublicKey)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		MinVersion:   tls.VersionTLS13, ClientAuth: tls.RequireAnyClientCert, SessionTicketsDisabled: true,
		InsecureSkipVerify: true, //nolint:gosec // The peer's key is compared below, and no name or date matters.
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("the other host does not have the key")
			}
			return nil
		},
	}, err
}

// Listener waits for the other host.
type Listener struct {
	socket net.Listener
	// Peer receives the first connection that proves the key. Others are dropped and do no harm.
	Peer <-chan net.Conn
}

// Listen opens a free port.
func Listen(address netip.Addr, key []byte) (*Listener, error) {
	secure, err := config(key)
	if err != nil {
		return nil, err
	}
	socket, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, 0)))
	if err != nil {
		return nil, err
	}
	peers := make(chan net.Conn, 1)
	go func() {
		for conn, err := socket.Accept(); err == nil; conn, err = socket.Accept() {
			go admit(tls.Server(conn, secure), peers)
		}
	}()
	return &Listener{socket, peers}, nil
}

func admit(conn *tls.Conn, peers chan<- net.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTime)
	defer cancel()
	if conn.HandshakeContext(ctx) == nil {
		select {
		case peers <- conn:
			return
		default:
		}
	}
	_ = conn.Close()
}

// Address is what the other host dials.
func (l *Listener) Address() string { return l.socket.Addr().String() }

// Close leaves open the connection that Peer has received.
func (l *Listener) Close() { _ = l.socket.Close() }

// Dial connects to a Listener.
func Dial(ctx context.Context, address string, key []byte) (net.Conn, error) {
	secure, err := config(key)
	if err != nil {
		return nil, err
	}
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: handshakeTime}, Config: secure}
	return dialer.DialContext(ctx, "tcp", address)
}
