package protocol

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
