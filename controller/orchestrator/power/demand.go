package power

import (
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Demand is a scheduler as power management sees it. Each host is added with the Demand that owns it, so the hosts of
// one cluster can belong to different schedulers.
//
// The methods run inside the engine's step: they answer from what is known already, and never block. An implementation
// for an outside scheduler turns Drain and Undrain into requests for the engine's driver, and calls Touch on a host
// when one of its answers about that host has changed. Implementations must be comparable, as pointers are.
type Demand interface {
	// Busy reports whether the scheduler has work on the host. It must also report true while it does not know, as when
	// its scheduler is down or its answers are stale, since only a host that is not busy may sleep.
	Busy(h *Host) bool
	// IdleSince returns when the scheduler's last work on a host that is not Busy ended.
	IdleSince(h *Host) state.Time
	// NeededFrom returns the earliest time at which a waiting job is planned on the host, or state.Never.
	NeededFrom(h *Host) state.Time
	// Eligible reports whether the host would be given ordinary work once it is awake. Only such hosts are spares.
	Eligible(h *Host) bool
	// HasRoom reports whether the smallest job could start on the host, beside the work that is there.
	HasRoom(h *Host) bool

	// Wakes returns the sleeping hosts that waiting jobs need now, the most urgent first. A wake that the safety rules or
	// the limit on boots do not allow yet is not remembered.
	Wakes() []Wake
	// RetryWakes says that a boot has ended, so that a wake which was not allowed before may be allowed now.
	RetryWakes()

	// Drain asks the scheduler to give the host up, and reports how far that has got. It is called, repeatedly, once a
	// sleep of the host is committed. The host is switched off only after an answer of Drained. A scheduler that
	// must take a step which it cannot take back should answer DrainPending, and take it once Host.SleepConfirmed holds.
	Drain(h *Host) DrainResult
	// Undrain gives the host back, after a sleep is cancelled or when the host is being woken. It must undo only what
	// Drain did, never a drain by somebody else. A new leader does not know what its predecessor drained, and so calls
	// it once for every host that is awake.
	Undrain(h *Host)
}

// Wake asks for a sleeping host.
type Wake struct {
	Host *Host
	// Job is the scheduler's own name for the job that needs the host. It is only shown to people.
	Job string
}

// DrainStatus is how far a scheduler has got with giving up a host.
type DrainStatus int

const (
	// DrainPending means that the scheduler has not answered yet. The sleep is cancelled if that lasts too long.
	DrainPending DrainStatus = iota
	// Drained means that none of the scheduler's work runs on the host, and that none will start before Undrain.
	Drained
	// DrainRefused cancels the sleep, as when a job has just started or somebody else has drained the host.
	DrainRefused
)

// DrainResult is a scheduler's answer to Demand.Drain.
type DrainResult struct {
	Status DrainStatus
	// Cause explains DrainRefused to people.
	Cause string
}

// Budgets is the accounting of the cluster's watt budgets, which cover the hosts of every Demand.
type Budgets interface {
	// AdmitBoot reports whether the budgets allow a host to boot now, and if so counts the boot against them.
	AdmitBoot(h *Host) bool
	// Shares divides the budgets among the hosts that are on. The function returns zero for a host without a budget.
	Shares() func(h *Host) protocol.Watts
}
