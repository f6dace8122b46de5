// Package bmcsim emulates BMCs that speak real Redfish and IPMI, each in front of machines that its caller provides,
// and that fail in chosen ways on demand. It starts no process and models no physics: that is the machines' part.
package bmcsim

import (
	"crypto/subtle"

	"github.com/heporcloud/hepor/protocol"
)

// Machine is what a BMC controls. Its methods are called concurrently and in any power state, and return without
// waiting for a transition to end.
type Machine interface {
	Status() Status
	// On starts a machine that is off, and leaves any other alone.
	On()
	// Shutdown asks the operating system to stop.
	Shutdown()
	// ForceOff cuts the power.
	ForceOff()
	// SetCap limits the machine's draw, or lifts the limit if it is 0.
	SetCap(limit protocol.Watts)
}

// Status is what a BMC's sensors see of a machine.
type Status struct {
	Power       protocol.Power
	Watts       protocol.Watts
	Temperature protocol.Celsius
	// Fan is the speed as a share of the maximum, from 0 to 1.
	Fan float64
	// Cap is 0 if none is set.
	Cap protocol.Watts
}

// What every emulated BMC says of its hardware.
const (
	CriticalTemperature protocol.Celsius = 95
	maxFanRPM                            = 12000
	vendor                               = "Hepor"
)

// System is a machine under the ID by which its BMC knows it.
type System struct {
	ID      string
	Machine Machine
}

// Account is a BMC's one user.
type Account struct {
	Username, Password string
}

func (a Account) accepts(username, password string) bool {
	return username == a.Username && subtle.ConstantTimeCompare([]byte(password), []byte(a.Password)) == 1
}
