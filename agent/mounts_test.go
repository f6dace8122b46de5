package agent_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

func TestAContainerSeesTheFileSystemsBelowItsMounts(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	m, spec := containerUnderTest.host(t)
	for _, name := range []string{"data/own/disk", "data/own/disk/inner", "data/own/closed/disk"} {
		m.check(os.MkdirAll(m.path(name), 0o755))
		m.check(syscall.Mount("tmpfs", m.path(name), "tmpfs", 0, "size=1m,mode=777"))
		t.Cleanup(func() { _ = syscall.Unmount(m.path(name), syscall.MNT_DETACH) })
		m.check(os.WriteFile(m.path(name+"/name"), []byte(name+"\n"), 0o644))
	}
	m.check(os.Chmod(m.path("data/own/closed"), 0o700))
	m.write("data/other/name", "other\n")
	spec.Mounts = []protocol.Mount{
		{Source: m.path("data/own"), Target: "/rw"}, {Source: m.path("data/own"), Target: "/ro", ReadOnly: true},
		{Source: m.path("data/own"), Target: "/covered"}, {Source: m.path("data/other"), Target: "/covered/disk"},
	}
	spec.Script = `cat /rw/disk/name /ro/disk/inner/name /covered/disk/name /rw/closed/disk/name; ls /covered/disk
		echo result >/rw/disk/result; touch /ro/disk/new || echo refused`
	got := m.finished(m.placeAs(wire.SpecReply{Spec: spec, Account: "nobody"}))
	if got.stdout != "data/own/disk\ndata/own/disk/inner\nother\nname\nrefused\n" ||
		m.read("data/own/disk/result") != "result\n" {
		t.Errorf("got %+v", got)
	}
	m.wantNothingLeft()
}
