package agent_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/internal/testenv/guest"
	"github.com/heporcloud/hepor/protocol"
)

// qcow2Over makes an image that anyone may read, whose backing file is a raw one.
func qcow2Over(t *testing.T, raw string) string {
	path := raw + ".qcow2"
	command := exec.Command(testenv.Program(t, "qemu-img"), "create", "-f", "qcow2", "-F", "raw", "-b", raw, path)
	if text, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return path
}

func TestAVMCanNameOnlyFilesThatItsAccountMayRead(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	m, spec := vmUnderTest.host(t)
	secret := filepath.Join(guest.OpenFolder(t), "secret")
	m.check(os.WriteFile(secret, make([]byte, 4096), 0o640))
	for name, c := range map[string]struct {
		guest protocol.Guest
		want  string
	}{
		"disk":         {protocol.Guest{Disk: secret}, "permission denied"},
		"backing file": {protocol.Guest{Disk: qcow2Over(t, secret)}, "permission denied"},
		"kernel":       {protocol.Guest{Kernel: secret}, "permission denied"},
		"initramfs":    {protocol.Guest{Kernel: spec.Guest.Kernel, Initramfs: secret}, "permission denied"},
		"options":      {protocol.Guest{Disk: spec.Guest.Kernel + ",file.filename=" + secret}, "no such file"},
		"folder":       {protocol.Guest{Disk: m.dir}, "not a file"},
	} {
		job := spec
		job.Guest = &c.guest
		// The job's account is root, which owns the file, and in whose place QEMU gets one without rights.
		got := m.finished(m.place(job))
		if got.Outcome != protocol.NotStarted || !strings.Contains(strings.ToLower(got.Message), c.want) {
			t.Errorf("%s: got %+v, want %q", name, got.Result, c.want)
		}
	}
}

func TestAVMReadsItsQcow2DiskAndUserDataAndItsCrashIsNoSuccess(t *testing.T) {
	t.Parallel()
	m, spec := vmUnderTest.host(t)
	raw := filepath.Join(guest.OpenFolder(t), "base")
	m.check(os.WriteFile(raw, fmt.Appendf(nil, "%-65536s", "from the base"), 0o644))
	spec.Guest.Disk = qcow2Over(t, raw)
	spec.Guest.CloudInit = `head -c 14 /dev/vda; cat /seed/meta-data; stty -onlcr; echo c >/proc/sysrq-trigger`
	id := m.place(spec)
	pid := m.pid(id)
	status := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))))
	if strings.Contains(status, "Uid:\t0") || strings.Contains(status, "Gid:\t0") {
		t.Errorf("QEMU runs as root: %s", status)
	}
	if sockets, _ := filepath.Glob(m.path("scratch/*/work/qmp")); len(sockets) > 0 {
		t.Errorf("QMP can still be reached at %s", sockets)
	}
	got := m.finished(id)
	wantEnd(t, got, protocol.Exited, 255, "crashed")
	if !strings.Contains(got.stdout, "from the base instance-id: hepor-") {
		t.Errorf("the guest printed %.300q", got.stdout)
	}
}

func TestAHostOffersOnlyWhatItHasAndIsAllowed(t *testing.T) {
	t.Parallel()
	guest.Linux(t)
	facts := func(edit func(*machine)) protocol.HostFacts {
		m := running(t, edit)
		return get(m.leader, func() protocol.HostFacts { return m.report.Facts })
	}
	got := facts(func(m *machine) { m.config.GuestDir = m.path("no guest") })
	if !got.Platforms.Has(protocol.VM) || got.Platforms.Has(protocol.VMContainer) || got.Hypervisor == "" {
		t.Errorf("a host with QEMU and no guest offers %v under %q", got.Platforms.List(), got.Hypervisor)
	}
	got = facts(func(m *machine) { m.config.Platforms = []protocol.Platform{protocol.Process} })
	if got.Platforms != 0 || got.Hypervisor != "" {
		t.Errorf("a host for processes alone offers %v under %q", got.Platforms.List(), got.Hypervisor)
	}
}
