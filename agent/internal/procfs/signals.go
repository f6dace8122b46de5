package procfs

import (
	"strconv"
	"strings"
	"syscall"
)

// Ignores reports whether the kernel would discard a signal that is sent to a process.
func (fs FS) Ignores(pid int, signal syscall.Signal) bool {
	status := fs.read(pid, "status")
	listed := func(key string) bool {
		_, rest, _ := strings.Cut(status, "\n"+key+":\t")
		text, _, _ := strings.Cut(rest, "\n")
		mask, _ := strconv.ParseUint(text, 16, 64) // A process that has ended lists none.
		return signal > 0 && mask>>(signal-1)&1 == 1
	}
	// A blocked signal stays pending, and the process can still read it.
	return listed("SigIgn") && !listed("SigBlk")
}

// FirstChild returns a process's oldest child, or 0 if it has none or the kernel does not list them.
func (fs FS) FirstChild(pid int) int {
	first, _, _ := strings.Cut(fs.read(pid, "task/"+strconv.Itoa(pid)+"/children"), " ")
	child, _ := strconv.Atoi(first)
	return child
}
