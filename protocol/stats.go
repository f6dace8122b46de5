package protocol

// Stats is one sample of a host. It never enters Raft or the engine. Counters run from the boot.
type Stats struct {
	Version int `json:"version"`
	// Load is the busy share of all cores since the last sample, from 0 to 1.
	Load        float64 `json:"load"`
	LoadAverage float64 `json:"load_average"`
	MemoryUsed  Bytes   `json:"memory_used_bytes"`
	DiskFree    Bytes   `json:"disk_free_bytes"`
	DiskRead    Bytes   `json:"disk_read_bytes"`
	DiskWritten Bytes   `json:"disk_written_bytes"`
	NetReceived Bytes   `json:"net_received_bytes"`
	NetSent     Bytes   `json:"net_sent_bytes"`

	Temperatures []Temperature `json:"temperatures,omitempty"`
	Watts        Watts         `json:"watts"`
	WattsSource  WattsSource   `json:"watts_source"`

	Attempts []AttemptStats `json:"attempts,omitempty"`
}

// AttemptStats is one sample of a running attempt. Counters run from its start.
type AttemptStats struct {
	ID          AttemptID `json:"id"`
	CPU         CPU       `json:"cores"`
	CPUTime     Duration  `json:"cpu_s"`
	Memory      Bytes     `json:"memory_bytes"`
	DiskRead    Bytes     `json:"disk_read_bytes"`
	DiskWritten Bytes     `json:"disk_written_bytes"`
	Energy      Energy    `json:"energy"`
	Activity    Activity  `json:"activity,omitzero"`
	// Load is a replica's, in the unit of its LoadSource. It is nil while that cannot be read, and Unread says why.
	Load   *float64 `json:"load,omitempty"`
	Unread string   `json:"load_failure,omitempty"`
}

// Activity is what an attempt has done besides holding CPU and memory, from its start. What a host cannot measure is 0.
type Activity struct {
	// Disk is what it has read and written, and Network what it has received and sent.
	Disk    Bytes `json:"disk_bytes,omitempty"`
	Network Bytes `json:"network_bytes,omitempty"`
	// The processor's counters cover a sample of its threads, so only their ratios have a meaning.
	Instructions int64 `json:"instructions,omitempty"`
	Cycles       int64 `json:"cycles,omitempty"`
	CacheMisses  int64 `json:"cache_misses,omitempty"`
}
