package seal

import (
	"encoding/binary"

	"github.com/heporcloud/hepor/protocol"
)

// StepKey returns protocol.Allocation.Key for the run that begins with an attempt.
func (k *Key) StepKey(first protocol.AttemptID) []byte {
	return k.derive("steps", binary.BigEndian.AppendUint64(nil, uint64(first)))
}
