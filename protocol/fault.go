package protocol

// FaultKind says what is wrong with a host, and so how the fault is cleared.
type FaultKind string

// The kinds of fault.
const (
	// FaultWake is a wake that did not bring the host up.
	FaultWake FaultKind = "wake-failed"
	// FaultShutdown is a sleep that did not bring the host down.
	FaultShutdown FaultKind = "shutdown-failed"
	// FaultBMC is a BMC that read off while the host ran. Most likely it is another host's.
	FaultBMC FaultKind = "bmc-mismatch"
	// FaultOther is any other reason not to switch the host.
	FaultOther FaultKind = "other"
)

// Fault is a reason why Hepor no longer switches a host by itself.
type Fault struct {
	Kind FaultKind `json:"kind"`
	// Cause is for people to read.
	Cause string `json:"cause"`
}
