package procfs

import (
	"strconv"
	"strings"
)

// threadMaker is the ID of kthreadd, outside a container.
const threadMaker = 2

// ScanUsers is Scan without the kernel's threads, which on a large idle host are nearly all of the table and its cost.
// Where the kernel does not list them, or in a container, some are left in.
func (fs FS) ScanUsers() Table {
	threads := map[int]bool{}
	if maker, _ := parseStat(threadMaker, fs.read(threadMaker, "stat")); maker.Kernel {
		for child := range strings.FieldsSeq(fs.read(threadMaker, "task/2/children")) {
			pid, _ := strconv.Atoi(child) // no process has the ID 0
			threads[pid] = true
		}
	}
	return fs.scan(threads)
}
