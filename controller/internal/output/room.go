package output

import (
	"fmt"
	"syscall"

	"github.com/heporcloud/hepor/protocol"
)

// Output leaves a tenth of the disk, or maxReserve if that is less, to the log and history.
const maxReserve = 256 * protocol.MiB

// Shortage says why the disk takes no output for now, or is nil. It has no code, so agents keep what they have and
// try again.
func (s *Store) Shortage() error {
	var disk syscall.Statfs_t
	measured := syscall.Statfs(s.dir, &disk) == nil
	block := protocol.Bytes(disk.Bsize)
	free, reserve := protocol.Bytes(disk.Bavail)*block, min(protocol.Bytes(disk.Blocks)*block/10, maxReserve)
	if measured && free < reserve {
		return fmt.Errorf("the disk of %s is nearly full, with %v left", s.dir, free)
	}
	return nil
}
