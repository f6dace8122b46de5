package cgroup

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func unified(dir string) Group { return Group{true, dir, dir, dir, ""} }

func TestLocate(t *testing.T) {
	const v2 = "30 24 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
	const docker = "1 0 0:1 /docker/ab /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n" +
		"2 0 0:2 /docker/ab /cg/memory rw - cgroup cgroup rw,memory\n"
	for _, c := range []struct {
		mounts, own, parent string
		want                Group
	}{
		{v2, "0::/system.slice/a.service\n", "", unified("/cg/system.slice/a.service")},
		{v2, "0::/system.slice/a.service\n", "/system.slice/b.service", unified("/cg/system.slice/b.service")},
		{v2 + docker, "4:cpu,cpuacct:/docker/ab\n3:memory:/docker/ab/x\n0::/\n", "",
			Group{false, "/cg/cpu,cpuacct", "/cg/cpu,cpuacct", "/cg/memory/x", ""}},
		{docker, "4:cpu,cpuacct:/docker/ab\n3:memory:/docker/ab\n", "/elsewhere", Group{}},
		{"", "0::/\n", "", Group{}},
	} {
		proc := folder(t, map[string]string{"self/mountinfo": c.mounts, "self/cgroup": c.own})
		if got, err := locate(procfs.FS(proc), c.parent); got != c.want || (err != nil) != got.None() {
			t.Errorf("%q gave %+v, %v", c.own, got, err)
		}
	}
}

func TestTheFilesOfV2(t *testing.T) {
	g := unified(folder(t, map[string]string{
		"cpu.max": "", "memory.max": "", "memory.swap.max": "", "cpu.stat": "usage_usec 1500\nuser_usec 1000\n",
		"memory.current": "5000\n", "memory.stat": "anon 1\ninactive_file 1000\n", "memory.peak": "9000\n",
		"memory.events": "oom 1\noom_kill 1\noom_group_kill 0\n", "cgroup.controllers": "cpu io pids\n",
	}))
	if err := g.Limit(protocol.Resources{CPU: 2500, Memory: protocol.MiB}); err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintln(read(g.CPU, "cpu.max"), read(g.CPU, "memory.max"), read(g.CPU, "memory.swap.max"),
		g.CPUTime(), int(g.MemoryUsed()), int(g.PeakMemory()), g.RanOutOfMemory())
	if got != "250000 100000 1048576 0 1.5ms 4000 9000 true\n" {
		t.Errorf("got %s", got)
	}
	if err := enableControllers(g.CPU, true); err == nil || !strings.Contains(err.Error(), "memory controller") {
		t.Errorf("a group without the memory controller gave %v", err)
	}
}

// TestAProcessInV2 needs no controller, so it also runs on a hybrid system.
func TestAProcessInV2(t *testing.T) {
	var g Group
	for _, mount := range procfs.Real.Mounts() {
		if _, own, found := strings.Cut(read("/proc/self", "cgroup"), "0::"); found && mount.Type == "cgroup2" {
			g = unified(filepath.Join(mount.Point, strings.TrimSpace(own), fmt.Sprint("hepor-test-", os.Getpid())))
		}
	}
	if g.None() || g.Make() != nil {
		testenv.Missing(t, "a cgroup v2 that it may write to")
	}
	if err := canSpawn(g); err != nil {
		t.Error(err)
	}
	command := exec.Command("sh", "-c", "setsid sleep 600 & while :; do :; done")
	command.SysProcAttr = new(syscall.SysProcAttr)
	var failure error
	if err := g.Spawn(command.SysProcAttr, Group{}, func() { failure = command.Start() }); err != nil || failure != nil {
		t.Fatal(err, failure)
	}
	testenv.Eventually(t, "both are metered", func() bool {
		return len(processes(g.CPU)) == 2 && g.CPUTime() > 10*time.Millisecond
	})
	testenv.Eventually(t, "the group is empty", func() bool { return !g.Kill() })
	_ = command.Wait()
	testenv.Eventually(t, "the group is removed", func() bool { return g.Remove() == nil })
}
