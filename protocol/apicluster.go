package protocol

import "time"

// Health is all that a controller reveals without a token.
type Health struct {
	// Ready is set if the controller knows of a leader.
	Ready bool `json:"ready"`
}

// Status is a summary of the cluster.
type Status struct {
	Leader  string      `json:"leader"`
	Members []Endpoints `json:"members"`
	// Version is the leader's.
	Version string  `json:"version"`
	Mode    Mode    `json:"mode"`
	Freeze  *Freeze `json:"freeze"`

	// Hosts counts the hosts in each power state, and Emulated those that are not real machines.
	Hosts    map[Power]int `json:"hosts"`
	Emulated int           `json:"emulated_hosts"`
	// Faulty are the hosts that need an administrator.
	Faulty      []HostName `json:"faulty_hosts"`
	PendingJobs int        `json:"pending_jobs"`
	RunningJobs int        `json:"running_jobs"`
	Moves       MoveTotals `json:"moves"`

	// Watts is the sum over the hosts whose watts are known. UnknownWatts counts the others.
	Watts        Watts     `json:"watts"`
	UnknownWatts int       `json:"hosts_with_unknown_watts"`
	Energy       EnergyUse `json:"energy"`
	Budgets      []Budget  `json:"budgets,omitempty"`
}

// Freeze says why Hepor switches no host by itself.
type Freeze struct {
	Cause string `json:"cause"`
	// By is empty for a freeze that Hepor began.
	By    UserName  `json:"by,omitempty"`
	Since time.Time `json:"since"`
}

// ControllersHeader names the header in which an answer lists the controllers' API addresses, separated by commas.
const ControllersHeader = "Hepor-Controllers"

// Member is the condition of one controller.
type Member struct {
	Endpoints
	Leader bool `json:"leader"`
	Voter  bool `json:"voter"`
	// Failure says why the controller did not answer. The fields below are then zero.
	Failure string `json:"failure,omitempty"`
	// Applied is the index of the last batch in its state, and Hash the digest of that state.
	Applied uint64 `json:"applied_index"`
	Hash    string `json:"state_hash"`
	// Version is that of its program. Format is the one that its state is stored in, and LatestFormat the last that it
	// can read. The cluster moves to a format once every controller can read it.
	Version      string `json:"version"`
	Format       int    `json:"format"`
	LatestFormat int    `json:"latest_format"`
}

// TransferRequest asks the leader to hand over.
type TransferRequest struct {
	// To is empty for any other controller.
	To string `json:"to,omitempty"`
}

// LoggedEvent is an event with its serial number in the history.
type LoggedEvent struct {
	Serial uint64 `json:"serial"`
	Event
}
