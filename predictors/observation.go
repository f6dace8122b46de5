package predictors

import (
	"time"

	"github.com/heporcloud/hepor/predictors/class"
	"github.com/heporcloud/hepor/predictors/runtime"
	"github.com/heporcloud/hepor/predictors/sizing"
	"github.com/heporcloud/hepor/protocol"
)

// Observation is a fact that the models learn from: what was asked for and what was measured, and nothing that a model
// computes from it. The replicated state stores observations, so these types follow the rules of its formats.
type Observation struct {
	// Job is the job that the other fields are about. It is zero with SchemeChanged.
	Job runtime.Job `json:"job,omitzero"`

	Run    *Run    `json:"run,omitempty"`
	Usage  *Usage  `json:"usage,omitempty"`
	Memory *Memory `json:"memory,omitempty"`
	Scale  *Scale  `json:"scale,omitempty"`
	// SchemeChanged says that the cluster has switched to another protocol.ClassScheme.
	SchemeChanged bool `json:"scheme_changed,omitempty"`
}

// Run is the runtime of a task that succeeded, or of a whole gang.
type Run struct {
	// Work is the runtime at the reference clock, over all the hosts that it ran on.
	Work time.Duration `json:"work_ns"`
	// Ended is on the same axis as runtime.Job.Submitted.
	Ended time.Duration `json:"ended_ns"`
	// Place names the host model and platform, and Runtime is as measured there. They are set only if one host alone
	// determined the runtime: not for a gang, nor after a migration.
	Place   string        `json:"place,omitempty"`
	Runtime time.Duration `json:"runtime_ns,omitempty"`
}

// Usage is the resources that a task which succeeded has used.
type Usage struct {
	Runtime    time.Duration      `json:"runtime_ns"`
	CPUTime    time.Duration      `json:"cpu_ns"`
	PeakMemory protocol.Bytes     `json:"peak_memory_bytes"`
	Activity   *protocol.Activity `json:"activity,omitempty"`

	// These are as in class.Run, and set only if one host alone determined the runtime.
	Class    class.Class   `json:"class,omitempty"`
	Work     time.Duration `json:"work_ns,omitempty"`
	Crowding int64         `json:"crowding,omitempty"`
}

// Memory is the highest peak of memory among the tasks of a job that has ended.
type Memory struct {
	Tasks int `json:"tasks"`
	// Requested is for each task, or zero.
	Requested protocol.Bytes `json:"requested_bytes,omitempty"`
	// Advised is the advice that the job got at its submission, if any.
	Advised sizing.Advice  `json:"advised,omitzero"`
	Peak    protocol.Bytes `json:"peak_bytes"`
	// Work is the runtime of its longest task, at the reference clock.
	Work time.Duration `json:"work_ns"`
}

// Scale is how long a job that succeeded took, at the reference clock, on how many cores in all.
type Scale struct {
	Cores protocol.CPU  `json:"cores"`
	Work  time.Duration `json:"work_ns"`
}
