// Package cgroup confines and meters processes by cgroups v1 and v2. It writes the kernel's files itself, since the
// usual library would bring D-Bus, eBPF and protobuf into every agent and shim.
package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
)

// Group names a cgroup by its folder for each controller. Under v2 they are one. The zero Group stands for having no
// cgroups: its methods do nothing and measure nothing.
type Group struct {
	V2         bool   `json:"v2,omitempty"`
	CPU        string `json:"cpu,omitempty"`
	Accounting string `json:"accounting,omitempty"`
	Memory     string `json:"memory,omitempty"`
	// Devices is set only under v1, and there only on a host with devices to deny.
	Devices string `json:"devices,omitempty"`
}

// None reports whether g is the zero Group.
func (g Group) None() bool { return g.CPU == "" }

// Child names a group within g.
func (g Group) Child(name string) Group {
	if g.None() {
		return g
	}
	for _, dir := range []*string{&g.CPU, &g.Accounting, &g.Memory, &g.Devices} {
		if *dir != "" {
			*dir = filepath.Join(*dir, name)
		}
	}
	return g
}

func (g Group) dirs() []string {
	if g.None() {
		return nil
	}
	return slices.Compact([]string{g.CPU, g.Accounting, g.Memory, cmp.Or(g.Devices, g.Memory)})
}

// Make creates g if it is missing.
func (g Group) Make() error {
	for _, dir := range g.dirs() {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	return nil
}

// Limit caps g's CPU and, unless that is zero, its memory. A group with a memory limit gets no swap on top.
func (g Group) Limit(limits protocol.Resources) error {
	if g.None() {
		return nil
	}
	const period, minQuota = 100_000, 1000 // in microseconds
	quota := max(int64(limits.CPU)*period/int64(protocol.Core), minQuota)
	cpuFile, cpu := "cpu.cfs_quota_us", strconv.FormatInt(quota, 10)
	memory := strconv.FormatInt(int64(limits.Memory), 10)
	memoryFile, swapFile, swap := "memory.limit_in_bytes", "memory.memsw.limit_in_bytes", memory
	if g.V2 {
		cpuFile, cpu = "cpu.max", fmt.Sprint(quota, period)
		memoryFile, swapFile, swap = "memory.max", "memory.swap.max", "0"
	}
	// v1 refuses a quota above an ancestor's, which then is the limit.
	if err := write(g.CPU, cpuFile, cpu); err != nil && !errors.Is(err, syscall.EINVAL) {
		return err
	}
	if limits.Memory == 0 {
		return nil
	}
	if err := write(g.Memory, memoryFile, memory); err != nil {
		return err
	}
	if err := write(g.Memory, swapFile, swap); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Spawn calls fork, which starts a process with attr, so that the process is in g from its start.
//
// Under v1 a process inherits its cgroups from the thread that forks, so the calling thread joins g and afterwards
// moves to home. The caller must be locked to a thread other than the main one, whose cgroup is charged for the whole
// process's memory.
func (g Group) Spawn(attr *syscall.SysProcAttr, home Group, fork func()) error {
	if g.V2 {
		dir, err := os.Open(g.CPU)
		if err != nil {
			return err
		}
		defer dir.Close()
		attr.UseCgroupFD, attr.CgroupFD = true, int(dir.Fd())
		fork()
		return nil
	}
	// A thread that stays behind is harmless until its process ends: Kill spares it.
	defer func() { _ = home.takeThread() }()
	if err := g.takeThread(); err != nil {
		return err
	}
	fork()
	return nil
}

func (g Group) takeThread() error {
	for _, dir := range g.dirs() {
		if err := write(dir, "tasks", "0"); err != nil {
			return err
		}
	}
	return nil
}

// Admit moves a process into g. Unlike Spawn, it never puts a thread of the caller in g, where a Kill could hit it.
func (g Group) Admit(pid int) error {
	for _, dir := range g.dirs() {
		if err := write(dir, "cgroup.procs", strconv.Itoa(pid)); err != nil {
			return err
		}
	}
	return nil
}

// KillBackoff paces the calls of Kill until a group is empty.
var KillBackoff = backoff.Policy{First: time.Millisecond, Max: time.Second}

// Kill sends SIGKILL to every other process in g, and reports whether there was any.
func (g Group) Kill() (found bool) {
	if g.None() {
		return false
	}
	pids := processes(g.Memory)
	if g.V2 && len(pids) > 0 && write(g.Memory, "cgroup.kill", "1") == nil {
		return true
	}
	for _, pid := range pids {
		if pid > 0 && pid != os.Getpid() {
			found = true
			_ = syscall.Kill(pid, syscall.SIGKILL) // It may have ended.
		}
	}
	return found
}

// Remove deletes g and the groups within it, which must hold no process.
func (g Group) Remove() error {
	var errs []error
	for _, dir := range g.dirs() {
		errs = append(errs, removeTree(dir))
	}
	return errors.Join(errs...)
}

func removeTree(dir string) error {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			_ = removeTree(filepath.Join(dir, entry.Name())) // What stays shows in the error below.
		}
	}
	if err := os.Remove(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// CPUTime returns what g has used.
func (g Group) CPUTime() time.Duration {
	if g.V2 {
		return time.Duration(number(g.Accounting, "cpu.stat", "usage_usec ")) * time.Microsecond
	}
	return time.Duration(number(g.Accounting, "cpuacct.usage", ""))
}

// MemoryUsed returns what g holds, without the file cache that the kernel would take back first.
func (g Group) MemoryUsed() protocol.Bytes {
	used, cache := "memory.usage_in_bytes", "total_inactive_file "
	if g.V2 {
		used, cache = "memory.current", "inactive_file "
	}
	return protocol.Bytes(max(number(g.Memory, used, "")-number(g.Memory, "memory.stat", cache), 0))
}

// PeakMemory returns the most that g has held, or zero on a kernel that does not say.
func (g Group) PeakMemory() protocol.Bytes {
	if g.V2 {
		return protocol.Bytes(number(g.Memory, "memory.peak", ""))
	}
	return protocol.Bytes(number(g.Memory, "memory.max_usage_in_bytes", ""))
}

// RanOutOfMemory reports whether the kernel has killed a process in g for want of memory.
func (g Group) RanOutOfMemory() bool {
	if g.V2 {
		return number(g.Memory, "memory.events", "oom_kill ") > 0
	}
	return number(g.Memory, "memory.oom_control", "oom_kill ") > 0
}

func read(dir, file string) string {
	if dir == "" {
		return ""
	}
	text, _ := os.ReadFile(filepath.Join(dir, file))
	return string(text)
}

// number returns the number on the first line that starts with prefix, or zero.
func number(dir, file, prefix string) int64 {
	for line := range strings.Lines(read(dir, file)) {
		if rest, found := strings.CutPrefix(line, prefix); found {
			value, _ := strconv.ParseInt(strings.TrimSpace(rest), 10, 64)
			return value
		}
	}
	return 0
}

func processes(dir string) []int {
	var pids []int
	for field := range strings.FieldsSeq(read(dir, "cgroup.procs")) {
		if pid, err := strconv.Atoi(field); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func write(dir, file, value string) error {
	f, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}
