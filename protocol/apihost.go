package protocol

import "time"

// Host is a host as the API shows it.
type Host struct {
	Name  HostName `json:"name"`
	Power Power    `json:"power"`
	// Inferred marks an off that no BMC has confirmed.
	Inferred bool      `json:"power_inferred,omitempty"`
	Since    time.Time `json:"since"`
	// Revision changes with the host's power, boot, count of tasks, hold, drain, fault and test.
	Revision string `json:"revision"`
	// Why says why the host is in its state, such as what keeps it awake.
	Why string `json:"why,omitempty"`

	Agent      AgentState `json:"agent"`
	Boot       BootID     `json:"boot,omitempty"`
	BMCFailure string     `json:"bmc_failure,omitempty"`

	// Watts is nil if unknown. WattsAge is nil unless they were sampled.
	Watts       *Watts      `json:"watts"`
	WattsSource WattsSource `json:"watts_source"`
	WattsAge    *Duration   `json:"watts_age_s" nullable:"true"`
	Cap         Watts       `json:"cap_watts,omitempty"`
	Heat        Heat        `json:"heat"`

	Emulated bool   `json:"emulated"`
	Arch     Arch   `json:"arch,omitempty"`
	Model    string `json:"model,omitempty"`
	MHz      MHz    `json:"mhz,omitempty"`
	// Platforms are empty until the agent has reported. Hypervisor and Limits are as in HostFacts.
	Platforms  []Platform `json:"platforms"`
	Hypervisor string     `json:"hypervisor,omitempty"`
	Limits     string     `json:"limits,omitempty"`
	// Version is the agent's.
	Version  string    `json:"version,omitempty"`
	Cores    CPU       `json:"cores"`
	Memory   Bytes     `json:"memory_bytes"`
	GPUs     Devices   `json:"gpus"`
	GPUModel string    `json:"gpu_model,omitempty"`
	FPGAs    Devices   `json:"fpgas"`
	Reserved Resources `json:"reserved"`
	Tasks    int       `json:"tasks"`
	// Stats is the agent's latest sample, without the attempts.
	Stats      *Stats     `json:"stats,omitempty"`
	Conditions Conditions `json:"conditions,omitzero"`

	Hold  *HostHold `json:"hold,omitempty"`
	Drain string    `json:"drain,omitempty"`
	// Fault joins the causes of all Faults.
	Fault  string   `json:"fault,omitempty"`
	Faults []Fault  `json:"faults,omitempty"`
	Test   HostTest `json:"test"`
	// BMCVerified is set if the host's BMC has been shown to be its own, so that its "off" proves the tasks dead.
	BMCVerified bool `json:"bmc_verified"`
	// AdvisedOff is set while Hepor, in advise mode, would have the host asleep.
	AdvisedOff bool `json:"advised_off,omitempty"`

	// Config has only the driver of its Control, unless the caller is an administrator.
	Config      HostConfig `json:"config"`
	HasPassword bool       `json:"has_password"`
	// PowerModel holds the figures in use.
	PowerModel  PowerModel  `json:"power_model"`
	CurveOrigin CurveOrigin `json:"curve_origin"`
	Energy      EnergyUse   `json:"energy"`
}

// AgentState is the leader's view of a host's agent.
type AgentState = string

// The states of an agent.
const (
	// AgentNotJoined goes with a host under whose name no agent has enrolled.
	AgentNotJoined AgentState = "not joined"
	// AgentUnheard has not reported to this leader yet, but not for long enough to count as silent.
	AgentUnheard AgentState = "unheard"
	AgentLive    AgentState = "live"
	AgentSilent  AgentState = "silent"
)

// CurveOrigin says where a host's power curve comes from.
type CurveOrigin string

// The origins, each of which overrides those after it.
const (
	CurveTyped  CurveOrigin = "typed"
	CurveLearnt CurveOrigin = "learnt"
	// CurveGuessed goes by the host's size and architecture.
	CurveGuessed CurveOrigin = "guessed"
)

// HostHold is a person's decision about a host's power.
type HostHold struct {
	// Goal is PowerOn, PowerOff, or empty for a host that is left as it is.
	Goal  Power    `json:"goal,omitempty"`
	Cause string   `json:"cause"`
	By    UserName `json:"by,omitempty"`
	// Until is zero for a hold that lasts until the host is resumed, or with Once until it is off.
	Until time.Time `json:"until,omitzero"`
	Once  bool      `json:"once,omitempty"`
}

// HostTest is the state of a host's sleep-and-wake test.
type HostTest struct {
	// Stage is empty when no test is running.
	Stage   TestStage `json:"stage,omitempty"`
	Passed  bool      `json:"passed"`
	Failure string    `json:"failure,omitempty"`
	Ended   time.Time `json:"ended,omitzero"`
}

// TestStage is what a running wake test waits for.
type TestStage string

// The stages.
const (
	TestSleep TestStage = "sleep"
	TestWake  TestStage = "wake"
)

// EnergyUse is the account of a host, or of all, since it was added.
type EnergyUse struct {
	Total     Joules `json:"total_joules"`
	Tasks     Joules `json:"tasks_joules"`
	Idle      Joules `json:"idle_joules"`
	Off       Joules `json:"off_joules"`
	Switching Joules `json:"switching_joules"`
	// Estimated is the part of Total that no meter saw.
	Estimated Joules `json:"estimated_joules"`
	// Saved is an estimate against never sleeping. Advised is what the sleeps of advise mode would have saved.
	Saved   Joules `json:"saved_joules"`
	Advised Joules `json:"advised_joules"`
}

// HostSetup adds a host, or replaces what an administrator has set for it.
type HostSetup struct {
	Name   HostName   `json:"name"`
	Config HostConfig `json:"config"`
	// Password is the BMC's, and can never be read back. Without one the old one stays, unless the BMC's address or
	// fingerprint changes.
	Password string `json:"password,omitempty"`
}

// HoldRequest asks to hold a host.
type HoldRequest struct {
	// Goal is as in HostHold. Users who are not administrators may ask only for PowerOn, for a limited time.
	Goal  Power  `json:"goal,omitempty"`
	Cause string `json:"cause,omitempty"`
	// For is zero for a hold without an end.
	For Duration `json:"for_s,omitempty"`
	// Once, with PowerOff, lets the host be woken for work again as soon as it is off.
	Once bool `json:"once,omitempty"`
	// Modest treats an administrator's request like a user's: it neither shortens nor overrides another hold.
	Modest bool `json:"modest,omitempty"`
}

// Cause is the reason that a person gives for a drain or a freeze.
type Cause struct {
	Cause string `json:"cause,omitempty"`
}

// WakeAllRequest asks to hold every host on.
type WakeAllRequest struct {
	// For is zero to hold them until they are resumed.
	For Duration `json:"for_s,omitempty"`
}

// CurveFit is a power curve made from measured watts.
type CurveFit struct {
	Watts    Curve `json:"watts"`
	Readings int   `json:"readings"`
}
