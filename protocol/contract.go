package protocol

import "time"

// QuoteID names a Quote.
type QuoteID string

// ContractID is a QuoteID, a dash and the contract's number in that quote.
type ContractID string

// Quote is the contracts that a cluster offers for a job. One of them may be accepted.
type Quote struct {
	ID      QuoteID   `json:"id"`
	Name    string    `json:"name"`
	Owner   UserName  `json:"owner"`
	Expires time.Time `json:"expires"`
	// Minimise is the goal by which the contracts were chosen.
	Minimise  Goal       `json:"minimise"`
	Currency  string     `json:"currency,omitempty"`
	Contracts []Contract `json:"contracts"`
	// Notes say what the durations rest on, and why a kind of contract is missing.
	Notes []string `json:"notes"`
}

// Contract is an offer of a start, a size and what they are expected to use.
type Contract struct {
	// ID is empty in a contract that a submit took by itself.
	ID   ContractID   `json:"id,omitempty"`
	Kind ContractKind `json:"kind"`
	// Best marks the one in its quote that serves the goal best.
	Best bool `json:"best,omitempty"`
	// Late marks one that misses the window or the deadline. Only the contract for now can.
	Late  bool      `json:"late,omitempty"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Cores are for each task.
	Cores CPU        `json:"cores"`
	Tasks int        `json:"tasks"`
	Hosts []HostName `json:"hosts"`

	// Energy is the job's share of its hosts' idle watts, and the most that its own cores can draw.
	Energy Joules `json:"energy_joules"`
	// Cost and CO2 are nil without a tariff.
	Cost   *Money `json:"cost"`
	CO2    *Grams `json:"co2_grams"`
	Saving Saving `json:"saving"`
}

// Saving is how much less a contract uses than starting now would, in percent. It is negative if it uses more.
type Saving struct {
	Energy float64 `json:"energy_percent"`
	Cost   float64 `json:"cost_percent"`
	CO2    float64 `json:"co2_percent"`
}

// Acceptance answers the acceptance of a contract.
type Acceptance struct {
	Job JobID `json:"job"`
}

// Booking is a job's contract and what has become of it.
type Booking struct {
	// Promised is nil if no contract could be had, so that the job joined the queue.
	Promised *Contract `json:"promised"`
	// StartBy is the end of the job's window, or the last start that meets its deadline.
	StartBy time.Time `json:"start_by,omitzero"`
	// BookedStart and BookedHosts are set while room is kept for the job. They differ from the promise once it has been
	// placed again, and Change then says why.
	BookedStart time.Time  `json:"booked_start,omitzero"`
	BookedHosts []HostName `json:"booked_hosts,omitempty"`
	Change      string     `json:"change,omitempty"`
	// Started and Ended are the job's.
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
}

// Of returns the saving that a goal is about.
func (s Saving) Of(goal Goal) float64 {
	switch goal {
	case LeastCost:
		return s.Cost
	case LeastCarbon:
		return s.CO2
	default:
		return s.Energy
	}
}
