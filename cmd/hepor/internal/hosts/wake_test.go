package hosts

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestTheProxyCarriesBothDirectionsToTheirEnds(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			asked, _ := io.ReadAll(conn)
			_, _ = conn.Write(append(asked, " and back"...))
			_ = conn.Close()
		}
	}()
	var stdout strings.Builder
	cmd := &cobra.Command{}
	cmd.SetContext(t.Context())
	cmd.SetIn(strings.NewReader("there"))
	cmd.SetOut(&stdout)
	if err := proxy(cmd, listener.Addr().String(), 0); err != nil || stdout.String() != "there and back" {
		t.Errorf("got %q, %v", stdout.String(), err)
	}
}
