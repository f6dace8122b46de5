package protocol

// Conditions are the facts, other than its attempts, that decide whether a host can take work or sleep.
type Conditions struct {
	Blockers []Blocker `json:"blockers,omitempty"`
	// Unready says which readiness checks fail or have not yet run.
	Unready []string `json:"unready,omitempty"`
	// Checking is set while the checks run for the first time, so that Unready need not mean a failure.
	Checking bool `json:"checking,omitempty"`
	// Foreign is load that Hepor did not start, smoothed and rounded so that it changes seldom.
	Foreign Resources `json:"foreign,omitzero"`
	// OwnerActive is set while somebody works at a desktop.
	OwnerActive bool `json:"owner_active,omitempty"`
}

// Blocker is a reason for a host to stay awake.
type Blocker struct {
	// Cause completes "stays on because of ...", such as "an ssh session" or "tmux (pid 812)".
	Cause string `json:"cause"`
	Owner string `json:"owner,omitempty"`
	// Workload is set if the blocker is one. It then also keeps exclusive jobs off the host.
	Workload Workload `json:"workload,omitzero"`
}

func (b Blocker) String() string {
	if b.Owner == "" {
		return b.Cause
	}
	return b.Cause + " of " + b.Owner
}
