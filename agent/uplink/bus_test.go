package uplink

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"testing"

	"github.com/heporcloud/hepor/protocol"
)

func TestOnlyASlowOrBusyControllerRaisesTheStrain(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	id := Identity{Host: "a", Credentials: protocol.Credentials{
		Controllers: []protocol.Endpoints{{Bus: listener.Addr().String()}},
	}}
	var timeouts Timeouts
	expect := func(controller string, overloads int, serve func(net.Conn)) {
		go func() {
			if conn, err := listener.Accept(); err == nil {
				defer conn.Close()
				serve(conn)
			}
		}()
		_, err := id.Connect(t.Context(), slog.Default(), &timeouts)
		if !Unreachable(err) || timeouts.overloads != overloads {
			t.Errorf("%s gave %v and the strain %d", controller, err, timeouts.overloads)
		}
	}
	expect("a controller that never answers", 1, func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
	expect("one that takes nobody", 2, func(conn net.Conn) {
		_, _ = io.WriteString(conn, "INFO {\"tls_required\":true}\r\n")
		busy := func(*tls.ClientHelloInfo) (*tls.Config, error) { return nil, errors.New("busy") }
		_ = tls.Server(conn, &tls.Config{GetConfigForClient: busy}).HandshakeContext(context.Background())
	})
	listener.Close()
	expect("a closed port", 0, nil)
}
