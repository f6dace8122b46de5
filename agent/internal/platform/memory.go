package platform

import (
	"fmt"

	"github.com/heporcloud/hepor/protocol"
)

// MemoryKill explains the end of a task in which the kernel killed a process for want of memory. The limit is zero if
// the task has none.
func MemoryKill(exitCode int, limit protocol.Bytes) (protocol.Outcome, string) {
	switch {
	case exitCode == 0:
		return protocol.Exited, "one of its processes was killed for want of memory"
	case limit > 0:
		return protocol.OutOfMemory, KilledAt(limit)
	default:
		return protocol.OutOfMemory, "it was killed because its host ran out of memory"
	}
}

// KilledAt is the message for a task that has outgrown its limit of memory.
func KilledAt(limit protocol.Bytes) string {
	return fmt.Sprintf("it was killed for want of memory; its limit is %v", limit)
}
