package access

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// logIn runs "hepor login" against an agent that gives this reply.
func logIn(t *testing.T, reply wire.LoginReply, flags ...string) error {
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_ = json.NewEncoder(conn).Encode(reply)
			_ = conn.Close()
		}
	}()
	cmd := newLoginCommand()
	cmd.SilenceUsage = true
	cmd.SetArgs(append([]string{"--socket", socket}, flags...))
	cmd.SetErr(io.Discard)
	return cmd.ExecuteContext(t.Context())
}

func TestLoginWritesTheClientFile(t *testing.T) {
	t.Setenv(client.ConfigVariable, filepath.Join(t.TempDir(), "new", "client.yaml"))
	server := httptest.NewTLSServer(nil)
	server.Close()
	reply := wire.LoginReply{
		User: "ann", Token: "first", Controllers: []protocol.Endpoints{{API: server.Listener.Addr().String()}},
		CA: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
	}
	expect := func(err error, words, token string) {
		t.Helper()
		if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
		if config, err := client.Find(); err != nil || config.Token != token {
			t.Errorf("the file has the token %q, %v; want %q", config.Token, err, token)
		}
	}
	expect(logIn(t, reply), "", "first")
	expect(logIn(t, wire.LoginReply{Error: protocol.Forbidden.Errorf("not you")}), "not you", "first")
	reply.Token = "second"
	expect(logIn(t, reply), "--force", "first") // no controller says whose the old token is
	reply.CA = "# of another cluster\n" + reply.CA
	expect(logIn(t, reply), "--force", "first")
	expect(logIn(t, reply, "--force"), "", "second")

	config, _ := client.Find()
	config.Name, config.Scratch, reply.Token = "lab", true, "third"
	if err := config.Save(os.Getenv(client.ConfigVariable)); err != nil {
		t.Fatal(err)
	}
	expect(logIn(t, reply, "--force"), "", "third")
	config, _ = client.Find()
	if config.Name != "lab" || !config.Scratch {
		t.Errorf("the name became %q, and scratch %v", config.Name, config.Scratch)
	}
}
