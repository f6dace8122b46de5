package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"time"
)

// maxHandshakes bounds the memory that callers without the key can make a server use.
const maxHandshakes = 64

// Serve opens a free port, and gives serve each connection that proves the key, on a goroutine of its own.
func Serve(address netip.Addr, key []byte, serve func(net.Conn)) (*Listener, error) {
	secure, err := config(key)
	if err != nil {
		return nil, err
	}
	socket, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, 0)))
	if err != nil {
		return nil, err
	}
	handshakes := make(chan struct{}, maxHandshakes)
	admit := func(conn *tls.Conn) {
		ctx, cancel := context.WithTimeout(context.Background(), handshakeTime)
		err := conn.HandshakeContext(ctx)
		cancel()
		<-handshakes
		if err == nil {
			serve(conn)
		}
		_ = conn.Close()
	}
	go func() {
		for {
			conn, err := socket.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(100 * time.Millisecond) // It is out of descriptors, until a connection ends.
				continue
			}
			handshakes <- struct{}{}
			go admit(tls.Server(conn, secure))
		}
	}()
	return &Listener{socket: socket}, nil
}
