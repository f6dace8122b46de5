// Package procfs reads the process table in one cheap pass, from a folder that tests can replace. It changes nothing.
package procfs

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/sysfs"
	"github.com/heporcloud/hepor/protocol"
)

// FS is where a proc file system is mounted.
type FS string

// Real is the running kernel's.
const Real FS = "/proc"

// tick is the unit of CPU time in proc on every architecture that Hepor runs on.
const tick = 10 * time.Millisecond

// Process is a live process.
type Process struct {
	PID, Parent int
	Name        string
	// Started is the Uptime at which it began. With PID it tells a process from every other.
	Started time.Duration
	// Kernel marks a kernel thread.
	Kernel bool
	// CPU is what the process has used, and ChildCPU what the children that it has waited for used.
	CPU, ChildCPU time.Duration
	Resident      protocol.Bytes
}

// Table is a set of processes.
type Table []Process

// Uptime reads the clock that the agent and its shims share. It runs on during suspension and is never set.
func Uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // It fails only for an unknown clock.
	return time.Duration(now.Nano())
}

// Scan lists the processes. One that ends meanwhile is left out.
func (fs FS) Scan() Table { return fs.scan(nil) }

// kthreadd is the PID of the parent of all kernel threads, outside a container.
const kthreadd = 2

// ScanUsers is Scan without the kernel's threads, which on a large idle host are nearly all of the table and its cost.
// Where the kernel does not list them, or in a container, some are left in.
func (fs FS) ScanUsers() Table {
	threads := map[int]bool{}
	if parent, _ := parseStat(kthreadd, fs.read(kthreadd, "stat")); parent.Kernel {
		for child := range strings.FieldsSeq(fs.read(kthreadd, "task/2/children")) {
			pid, _ := strconv.Atoi(child) // no process has the ID 0
			threads[pid] = true
		}
	}
	return fs.scan(threads)
}

func (fs FS) scan(skip map[int]bool) Table {
	entries, _ := os.ReadDir(string(fs))
	var table Table
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && !skip[pid] {
			if process, alive := parseStat(pid, fs.read(pid, "stat")); alive {
				table = append(table, process)
			}
		}
	}
	return table
}

func parseStat(pid int, stat string) (p Process, alive bool) {
	const kernelThread = 0x00200000
	// The name is the user's to choose and may hold spaces and brackets.
	open, shut := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[shut+1:])
	if open < 0 || shut < open || len(fields) < 22 {
		return p, false
	}
	// Fields are numbered as in proc_pid_stat(5).
	field := func(number int) int64 {
		value, _ := strconv.ParseInt(fields[number-3], 10, 64)
		return value
	}
	// A process whose first thread has ended shows as a zombie while its other threads run on.
	alive = fields[0] != "Z" || field(20) > 1
	return Process{
		PID: pid, Parent: int(field(4)), Name: stat[open+1 : shut], Kernel: field(9)&kernelThread != 0,
		CPU: time.Duration(field(14)+field(15)) * tick, ChildCPU: time.Duration(field(16)+field(17)) * tick,
		Resident: protocol.Bytes(field(24)) * protocol.Bytes(os.Getpagesize()), Started: time.Duration(field(22)) * tick,
	}, alive
}

func (fs FS) read(pid int, file string) string {
	return sysfs.Read(string(fs) + "/" + strconv.Itoa(pid) + "/" + file)
}

// CommandLine returns a process's arguments, separated by spaces.
func (fs FS) CommandLine(pid int) string {
	return strings.TrimSpace(strings.ReplaceAll(fs.read(pid, "cmdline"), "\x00", " "))
}

// Arguments returns a process's command line, word by word.
func (fs FS) Arguments(pid int) []string {
	return strings.Split(strings.TrimRight(fs.read(pid, "cmdline"), "\x00"), "\x00")
}

// Program returns the name of the file that a process runs, or "" if that may not be read. Unlike Process.Name it is
// whole, and the process cannot change it. It does not touch the file, whose mount may hang.
func (fs FS) Program(pid int) string {
	path, _ := os.Readlink(string(fs) + "/" + strconv.Itoa(pid) + "/exe")
	return strings.TrimSuffix(path[strings.LastIndexByte(path, '/')+1:], " (deleted)")
}

// Cgroups returns a process's cgroups, a line for each hierarchy.
func (fs FS) Cgroups(pid int) string { return fs.read(pid, "cgroup") }

// Environment returns the variables with which a process started, each as NAME=value.
func (fs FS) Environment(pid int) []string { return strings.Split(fs.read(pid, "environ"), "\x00") }

// UID returns a process's real user ID, or 0 if it has ended.
func (fs FS) UID(pid int) uint32 {
	_, rest, _ := strings.Cut(fs.read(pid, "status"), "\nUid:\t")
	number, _, _ := strings.Cut(rest, "\t")
	uid, _ := strconv.ParseUint(number, 10, 32)
	return uint32(uid)
}

// OpenFiles returns the paths of what a process has open. It does not touch the files, whose mounts may hang.
func (fs FS) OpenFiles(pid int) []string {
	dir := filepath.Join(string(fs), strconv.Itoa(pid), "fd")
	entries, _ := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if path, err := os.Readlink(filepath.Join(dir, entry.Name())); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// Families maps each of the ancestors, and each process that descends from one, to its nearest such ancestor.
func (t Table) Families(ancestors ...int) map[int]int {
	children := make(map[int][]int, len(t))
	for _, p := range t {
		children[p.Parent] = append(children[p.Parent], p.PID)
	}
	family := map[int]int{}
	var queue []int
	for _, pid := range ancestors {
		if pid > 0 {
			family[pid], queue = pid, append(queue, pid)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, child := range children[queue[0]] {
			if _, known := family[child]; !known {
				family[child], queue = family[queue[0]], append(queue, child)
			}
		}
	}
	return family
}
