package procfs

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/protocol"
)

func bytesOf(word string) protocol.Bytes {
	value, _ := strconv.ParseInt(strings.TrimSpace(word), 10, 64)
	return protocol.Bytes(value)
}

// DiskUse returns what a process, and the children that it has waited for, have read from and written to storage.
func (fs FS) DiskUse(pid int) (read, written protocol.Bytes) {
	for line := range strings.Lines(fs.read(pid, "io")) {
		switch name, value, _ := strings.Cut(line, ":"); name {
		case "read_bytes":
			read = bytesOf(value)
		case "write_bytes":
			written = bytesOf(value)
		}
	}
	return read, written
}

// OwnNetworkUse returns what has entered and left a process's network namespace. That says nothing of a process that
// shares the caller's, and is then 0.
func (fs FS) OwnNetworkUse(pid int) (moved protocol.Bytes) {
	const received, sent = 0, 8
	own, _ := os.Readlink(filepath.Join(string(fs), "self/ns/net"))
	if its, err := os.Readlink(filepath.Join(string(fs), strconv.Itoa(pid), "ns/net")); err != nil || its == own {
		return 0
	}
	for line := range strings.Lines(fs.read(pid, "net/dev")) {
		name, rest, _ := strings.Cut(line, ":")
		if counts := strings.Fields(rest); len(counts) > sent && strings.TrimSpace(name) != "lo" {
			moved += bytesOf(counts[received]) + bytesOf(counts[sent])
		}
	}
	return moved
}

// RunningThreads returns the runnable threads of the given processes, up to a limit.
func (fs FS) RunningThreads(pids []int, most int) (running []int) {
	const maxLooks = 256
	looks := 0
	for _, pid := range pids {
		threads, _ := os.ReadDir(filepath.Join(string(fs), strconv.Itoa(pid), "task"))
		for _, thread := range threads {
			looks++
			if looks > maxLooks || len(running) == most {
				return running
			}
			stat := fs.read(pid, "task/"+thread.Name()+"/stat")
			id, err := strconv.Atoi(thread.Name())
			if err == nil && strings.HasPrefix(stat[strings.LastIndexByte(stat, ')')+1:], " R") {
				running = append(running, id)
			}
		}
	}
	return running
}
