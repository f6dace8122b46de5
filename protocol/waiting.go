package protocol

// WaitReason says why a job's pending tasks have not started. It is zero if none wait.
type WaitReason struct {
	// Waiting is a sentence for people, such as "waking arm-2, about 3 s". Programs should read WaitingCode.
	Waiting     string   `json:"waiting,omitempty"`
	WaitingCode WaitCode `json:"waiting_code,omitempty"`
	// WaitingHost is the host on which room is reserved or booked for the job, or one of several.
	WaitingHost HostName `json:"waiting_host,omitempty"`
}

// SameWait reports whether r tells a reader nothing that an earlier reason did not, apart from a new estimate of the
// time that is left.
func (r WaitReason) SameWait(earlier WaitReason) bool {
	if r.WaitingCode.hasCountdown() {
		r.Waiting, earlier.Waiting = "", ""
	}
	return r == earlier
}

// WaitCode is the kind of a WaitReason. Later releases may add codes.
type WaitCode string

// The job is not in the queue.
const (
	WaitHeld         WaitCode = "held"
	WaitRevoked      WaitCode = "revoked"     // its owner has lost a right
	WaitDependency   WaitCode = "dependency"  // another job, or its corresponding tasks
	WaitSingleton    WaitCode = "singleton"   // a job of the same name
	WaitArrayLimit   WaitCode = "array_limit" // its array runs as many tasks as it may
	WaitBeginTime    WaitCode = "begin_time"
	WaitGangStopping WaitCode = "gang_stopping" // its other tasks must stop before all start again
	WaitContract     WaitCode = "contract"      // it is flexible, and has no contract yet
	WaitBooked       WaitCode = "booked"        // its contract's start is to come
)

// Room is reserved for the job.
const (
	WaitReserved     WaitCode = "reserved"      // other tasks must end first
	WaitCheaperHost  WaitCode = "cheaper_host"  // it could start sooner, for more energy
	WaitHostStopping WaitCode = "host_stopping" // its host must be off before it can be woken
	WaitHostWaking   WaitCode = "host_waking"
	WaitHostStarting WaitCode = "host_starting" // its host is on, and not ready
)

// The job is in the queue, and no room is reserved for it.
const (
	WaitBackoff         WaitCode = "backoff"  // a replica has failed
	WaitNoHosts         WaitCode = "no_hosts" // the hosts that could hold it are gone
	WaitHostUnavailable WaitCode = "host_unavailable"
	WaitQuota           WaitCode = "quota"
	WaitMaintenance     WaitCode = "maintenance"
	WaitPorts           WaitCode = "ports"
	WaitResources       WaitCode = "resources"
	WaitGPUCores        WaitCode = "gpu_cores"    // the free cores are kept for unused GPUs
	WaitScheduler       WaitCode = "scheduler"    // no round has reached it yet
	WaitBudget          WaitCode = "budget"       // a watt budget
	WaitBoots           WaitCode = "boots"        // many jobs ahead of it wait for hosts to boot
	WaitFailingHost     WaitCode = "failing_host" // tasks have been failing where there is room
	WaitPriority        WaitCode = "priority"     // it would delay a job ahead of it
)

// hasCountdown reports whether the sentences of a code include an estimate of the time that is left.
func (c WaitCode) hasCountdown() bool {
	switch c {
	case WaitBeginTime, WaitBooked, WaitReserved, WaitCheaperHost, WaitHostStopping, WaitHostWaking, WaitHostStarting,
		WaitBackoff, WaitMaintenance:
		return true
	}
	return false
}
