package protocol

// Power is a host's power state.
type Power string

// The power states. A transition never counts as done, and a BMC that cannot be reached means PowerUnknown.
const (
	PowerOn       Power = "on"
	PowerBooting  Power = "booting"
	PowerStopping Power = "stopping"
	PowerOff      Power = "off"
	PowerUnknown  Power = "unknown"
)

// Transition is what a boot or a shutdown takes.
type Transition struct {
	Time  Duration `json:"time_s" yaml:"time"`
	Watts Watts    `json:"watts" yaml:"watts"`
}

// Energy returns the energy of the whole transition.
func (t Transition) Energy() Joules { return t.Watts.Over(t.Time.Std()) }

// PowerModel is what a host draws in each power state.
type PowerModel struct {
	Watts    Curve      `json:"watts" yaml:"watts"`
	OffWatts Watts      `json:"off_watts" yaml:"off_watts"`
	Boot     Transition `json:"boot" yaml:"boot"`
	Shutdown Transition `json:"shutdown" yaml:"shutdown"`
}
