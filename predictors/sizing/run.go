// Package sizing estimates what the tasks of a recurring job need, and which of them will straggle.
//
// Estimate follows Panneerselvam, Liu and Antonopoulos, "An Approach to Optimise Resource Provision with
// Energy-awareness in Datacentres by Combating Task Heterogeneity", whose equations the comments cite. It sizes CPU.
// Memory, of which too little kills, is sized by Peaks. The package is pure, and knows no cluster.
package sizing

import (
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Job is what is known of a job when it is submitted. Its sizes are what each task asks for.
type Job struct {
	Tasks  int            `json:"tasks"`
	Cores  protocol.CPU   `json:"cores"`
	Memory protocol.Bytes `json:"memory_bytes,omitempty"`
	// Class is higher for a job that is more sensitive to latency.
	Class    int `json:"class,omitempty"`
	Priority int `json:"priority,omitempty"`
	// Submitted counts from any fixed moment.
	Submitted time.Duration `json:"submitted_ns"`
}

// Use is what one task used. The zero Use stands for a task that was not measured.
type Use struct {
	// Rate is the mean over Duration.
	Rate     protocol.CPU  `json:"r,omitempty"`
	Duration time.Duration `json:"d,omitempty"`
}

// Ending is the worst outcome among the tasks of a run.
type Ending int

// The endings.
const (
	Finished Ending = iota
	// Evicted tasks were stopped or lost by the cluster, and Killed ones failed or were cancelled.
	Evicted
	Killed
)

// Run is an earlier run of a job.
type Run struct {
	Job
	Ending Ending `json:"ending,omitempty"`
	// Used is by task.
	Used []Use `json:"used"`
}

// measured reports whether any of the run's first tasks was.
func (r *Run) measured(tasks int) bool {
	for _, use := range r.Used[:min(tasks, len(r.Used))] {
		if use.Duration > 0 {
			return true
		}
	}
	return false
}
