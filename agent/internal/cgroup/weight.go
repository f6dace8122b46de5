package cgroup

import (
	"strconv"

	"github.com/heporcloud/hepor/protocol"
)

// Shares returns the cpu.shares of a task that has only this much reserved: 10 for each core, where others have 1024.
// Those are capped at their requests, so they get what they asked for, and shrunk tasks divide the rest.
func Shares(reserved protocol.CPU) int64 { return min(max(int64(10*reserved/protocol.Core), 2), 512) }

// LowerWeight gives g less CPU than its siblings when they compete.
func (g Group) LowerWeight(reserved protocol.CPU) error {
	switch shares := Shares(reserved); {
	case g.None():
		return nil
	case g.V2:
		return write(g.CPU, "cpu.weight", strconv.FormatInt(max(shares/10, 1), 10))
	default:
		return write(g.CPU, "cpu.shares", strconv.FormatInt(shares, 10))
	}
}
