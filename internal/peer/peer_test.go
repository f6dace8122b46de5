package peer

import (
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"testing"
)

func TestOnlyTheHolderOfTheKeyGetsThrough(t *testing.T) {
	listener, err := Listen(netip.MustParseAddr("127.0.0.1"), []byte("right"))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	silent, err := net.Dial("tcp", listener.Address())
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	if _, err := Dial(t.Context(), listener.Address(), []byte("wrong")); err == nil {
		t.Error("a host with another key trusts the listener")
	}

	// One that does not check the listener must still prove itself.
	careless, err := config([]byte("wrong"))
	if err != nil {
		t.Fatal(err)
	}
	careless.VerifyConnection = nil
	if conn, err := tls.Dial("tcp", listener.Address(), careless); err == nil {
		_, _ = io.WriteString(conn, "wrong")
		_, _ = io.ReadAll(conn)
		_ = conn.Close()
	}

	conn, err := Dial(t.Context(), listener.Address(), []byte("right"))
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(conn, "right")
	_ = conn.Close()
	if text, _ := io.ReadAll(<-listener.Peer); string(text) != "right" {
		t.Errorf("the listener's peer said %q", text)
	}
}
