package protocol

import (
	"math/bits"
	"strings"
	"unicode"
)

// Devices is a number of GPUs or FPGAs.
type Devices int32

// DeviceSet names some of a host's GPUs, or of its FPGAs, with a bit for each in the order that its agent found them.
type DeviceSet uint64

// List returns the indexes in s, rising.
func (s DeviceSet) List() (indexes []int) {
	for ; s != 0; s &= s - 1 {
		indexes = append(indexes, bits.TrailingZeros64(uint64(s)))
	}
	return indexes
}

// Grant is the devices that an attempt has to itself.
type Grant struct {
	GPUs  DeviceSet `json:"gpus,omitempty"`
	FPGAs DeviceSet `json:"fpgas,omitempty"`
}

// HasGPUType reports whether one or more whole words of the host's GPUModel spell a type, in any letter case. So a100
// and rtx3090 name an "NVIDIA A100-SXM4-40GB" and a "GeForce RTX 3090", and a10 names neither.
func (f *HostFacts) HasGPUType(kind string) bool {
	split := func(text string) []string {
		between := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
		return strings.FieldsFunc(strings.ToLower(text), between)
	}
	wanted, words := strings.Join(split(kind), ""), split(f.GPUModel)
	for first := range words {
		spelt := ""
		for _, word := range words[first:] {
			spelt += word
			if spelt == wanted {
				return true
			}
		}
	}
	return false
}

// MaxDevices is the most GPUs, and the most FPGAs, on one host.
const MaxDevices = 64
