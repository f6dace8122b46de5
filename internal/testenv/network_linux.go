package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
)

const ownNetworkVariable = "HEPOR_TEST_OWN_NETWORK"

// OwnNetwork runs a top-level test again in a network namespace that holds only loopback, with more addresses on it.
// There the name server is 127.0.0.53, as under systemd-resolved. It reports whether this is that run; if not, the
// caller returns.
func OwnNetwork(t *testing.T, addresses ...string) bool {
	t.Helper()
	Root(t)
	ip := Program(t, "ip")
	if os.Getenv(ownNetworkVariable) != t.Name() {
		command := exec.Command(os.Args[0], "-test.v", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
		command.Env = append(os.Environ(), ownNetworkVariable+"="+t.Name())
		command.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS}
		switch text, err := command.CombinedOutput(); {
		case command.ProcessState == nil:
			Missing(t, "a network namespace (%v)", err)
		case err != nil:
			t.Errorf("%v:\n%s", err, text)
		case regexp.MustCompile(`(?m)^ *--- SKIP`).Match(text):
			t.Skipf("%s", text)
		}
		return false
	}
	commands := [][]string{{"link", "set", "lo", "up"}}
	for _, address := range addresses {
		commands = append(commands, []string{"address", "add", address, "dev", "lo"})
	}
	for _, args := range commands {
		if text, err := exec.Command(ip, args...).CombinedOutput(); err != nil {
			t.Fatalf("ip %v: %v: %s", args, err, text)
		}
	}
	resolver := filepath.Join(t.TempDir(), "resolv.conf")
	if err := os.WriteFile(resolver, []byte("nameserver 127.0.0.53\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Mount(resolver, "/etc/resolv.conf", "", syscall.MS_BIND, ""); err != nil {
		t.Fatal(err)
	}
	return true
}
