package cgroup

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/internal/testenv"
)

// A v2 hierarchy filters devices even where v1 holds all the controllers.
func TestAFilterDeniesDevicesUnderV2(t *testing.T) {
	testenv.Root(t)
	parent := finder(procfs.Real, "self", "")("cgroup2", "")
	dir := filepath.Join(parent, "hepor-test-"+rand.Text())
	if parent == "" || os.Mkdir(dir, 0o755) != nil {
		testenv.Missing(t, "a cgroup v2 hierarchy that can be written to")
	}
	defer os.Remove(dir)
	group := unified(dir)
	if err := group.Deny([]string{"/dev/zero", "/dev/none-such", "/dev/full"}); err != nil {
		t.Fatal(err)
	}
	try := exec.Command("sh", "-c", "for d in zero urandom full; do head -c1 /dev/$d >/dev/null 2>&1 && echo $d; done")
	try.SysProcAttr = &syscall.SysProcAttr{}
	var opened []byte
	if err := group.Spawn(try.SysProcAttr, Group{}, func() { opened, _ = try.Output() }); err != nil {
		t.Fatal(err)
	}
	if string(opened) != "urandom\n" {
		t.Errorf("it could open %q", opened)
	}
}
