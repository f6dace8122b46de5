package bmcsim

import (
	"encoding/binary"
	"math"
	"sync"
	"time"

	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/heporcloud/hepor/protocol"
)

// From section 6.6 of the DCMI 1.5 specification.
const (
	codeNoActiveLimit   types.CompletionCode = 0x80
	codeLimitOutOfRange types.CompletionCode = 0x84
	measurementActive                        = 0x40
)

// dcmiLimit is a cap as DCMI holds it: set first, and in force only once activated.
type dcmiLimit struct {
	mu sync.Mutex
	// settings holds the exception action, the limit, the correction time and the sampling period, as on the wire.
	settings [11]byte
}

func (l *dcmiLimit) watts() protocol.Watts {
	return protocol.Watts(binary.LittleEndian.Uint16(l.settings[1:]))
}

func (b *IPMI) powerReading([]byte) ([]byte, types.CompletionCode) {
	var watts uint16
	var state byte
	if s := b.systems[0]; !s.faults.has(NullWatts) {
		watts, state = uint16(min(math.Round(float64(s.Machine.Status().Watts)), math.MaxUint16)), measurementActive
	}
	response := []byte{types.GroupExtensionDCMI}
	for range 4 { // the present, least, greatest and mean draw over one sample
		response = binary.LittleEndian.AppendUint16(response, watts)
	}
	response = binary.LittleEndian.AppendUint32(response, uint32(time.Now().Unix())) //nolint:gosec // until 2106
	response = binary.LittleEndian.AppendUint32(response, uint32(time.Second.Milliseconds()))
	return append(response, state), codeOK
}

func (b *IPMI) powerLimit([]byte) ([]byte, types.CompletionCode) {
	b.limit.mu.Lock()
	defer b.limit.mu.Unlock()
	response := append([]byte{types.GroupExtensionDCMI, 0, 0}, b.limit.settings[:]...)
	if b.systems[0].Machine.Status().Cap == 0 {
		return response, codeNoActiveLimit
	}
	return response, codeOK
}

func (b *IPMI) setPowerLimit(request []byte) ([]byte, types.CompletionCode) {
	b.limit.mu.Lock()
	defer b.limit.mu.Unlock()
	settings := request[4:]
	if binary.LittleEndian.Uint16(settings[1:]) == 0 {
		return []byte{types.GroupExtensionDCMI}, codeLimitOutOfRange
	}
	copy(b.limit.settings[:], settings)
	if machine := b.systems[0].Machine; machine.Status().Cap > 0 {
		machine.SetCap(b.limit.watts())
	}
	return []byte{types.GroupExtensionDCMI}, codeOK
}

func (b *IPMI) activatePowerLimit(request []byte) ([]byte, types.CompletionCode) {
	b.limit.mu.Lock()
	defer b.limit.mu.Unlock()
	var limit protocol.Watts
	if request[1] == 1 {
		limit = b.limit.watts()
	}
	b.systems[0].Machine.SetCap(limit)
	return []byte{types.GroupExtensionDCMI}, codeOK
}
