package protocol

import "time"

// Mode says whether Hepor switches hosts by itself.
type Mode string

// The modes.
const (
	// Advise records what Hepor would do to power, and does only what a person asks for.
	Advise Mode = "advise"
	Act    Mode = "act"
)

// Migration is how far tasks may be moved.
type Migration string

// The choices.
const (
	MigrateNever Migration = "never"
	// MigrateWithin keeps a task on its platform. MigrateAcross lets a restartable one change to another that it accepts.
	MigrateWithin Migration = "within"
	MigrateAcross Migration = "across"
)

// Budget limits what a group of hosts may draw. The group "" is the whole cluster.
type Budget struct {
	Group string `json:"group" yaml:"group"`
	Watts Watts  `json:"watts" yaml:"watts"`
}

// Settings are the policies of a cluster that an administrator can change while it runs.
type Settings struct {
	Mode Mode `json:"mode" yaml:"mode"`
	// SpeedWeight weighs energy (0) against speed (1). At 0.5 the scheduler minimises plain ERP.
	SpeedWeight float64 `json:"speed_weight" yaml:"speed_weight"`
	// Classes is the scheme by which unlike tasks are put together.
	Classes ClassScheme `json:"classes" yaml:"classes"`

	// SleepAfter, if set, is the idle time after which a host sleeps. It overrides break-even, MinOn, MinOff, Spares
	// and BootsPerDay, and no host is woken ahead of need.
	SleepAfter Duration `json:"sleep_after_s" yaml:"sleep_after"`
	MinOn      Duration `json:"min_on_s" yaml:"min_on"`
	MinOff     Duration `json:"min_off_s" yaml:"min_off"`
	// Spares is the number of idle hosts that are kept on.
	Spares      int `json:"spares" yaml:"spares"`
	BootsAtOnce int `json:"boots_at_once" yaml:"boots_at_once"`
	// BootsPerDay is how often a host may boot in 24 hours. One that has reached it stays on.
	BootsPerDay int `json:"boots_per_day" yaml:"boots_per_day"`
	// KeepAwake are hours in which no host sleeps.
	KeepAwake Hours `json:"keep_awake" yaml:"keep_awake"`
	// TimeZone names the zone of all Hours, such as Europe/Berlin.
	TimeZone string `json:"time_zone" yaml:"time_zone"`

	Sharing `yaml:",inline"`

	// ShutdownDeadline is how long a graceful shutdown may take.
	ShutdownDeadline Duration `json:"shutdown_deadline_s" yaml:"shutdown_deadline"`
	// ForceOff allows cutting the power of a host that confirmed it was empty and then missed that deadline.
	ForceOff bool `json:"force_off" yaml:"force_off"`
	// BootGrace is added to twice a host's usual boot time to give the deadline of a wake.
	BootGrace Duration `json:"boot_grace_s" yaml:"boot_grace"`
	// ManualHold is how long a host that a person switched on is kept on.
	ManualHold Duration `json:"manual_hold_s" yaml:"manual_hold"`

	// Heartbeat is how often agents publish statistics and BMCs are read.
	Heartbeat Duration `json:"heartbeat_s" yaml:"heartbeat"`
	// SilentAfter is how long a host may go unheard before it gets no more work.
	SilentAfter Duration `json:"silent_after_s" yaml:"silent_after"`

	// Migration says which moves Hepor makes by itself to save energy or relieve a host.
	Migration Migration `json:"migration" yaml:"migration"`
	// RightSizing is Act to reserve estimates for the jobs that do not say, and Advise to reserve their requests.
	RightSizing Mode `json:"right_sizing" yaml:"right_sizing"`
	// LowLoad and HighLoad are the shares of a host in use whose crossing starts a round of consolidation at once.
	LowLoad  float64 `json:"low_load" yaml:"low_load"`
	HighLoad float64 `json:"high_load" yaml:"high_load"`
	// MovesPerHost, times the number of awake hosts, is how many migrations may be under way.
	MovesPerHost int `json:"moves_per_host" yaml:"moves_per_host"`
	// MoveCooldown is how long a task is left alone after a move, and MoveDeadline how long a move may take.
	MoveCooldown Duration `json:"move_cooldown_s" yaml:"move_cooldown"`
	MoveDeadline Duration `json:"move_deadline_s" yaml:"move_deadline"`
	// Oversubscribe is how many times its cores a host may promise, while its tasks' measured use fits. 1 is none.
	Oversubscribe int `json:"oversubscribe" yaml:"oversubscribe"`

	ScalingSettings `yaml:",inline"`

	Budgets []Budget `json:"budgets" yaml:"budgets"`
	// MaxHeat is the thermal score above which a host gets no more work.
	MaxHeat Heat `json:"max_heat" yaml:"max_heat"`
}

// DefaultSettings returns the settings of a new cluster.
func DefaultSettings() Settings {
	return Settings{
		Mode:             Advise,
		SpeedWeight:      0.38,
		Classes:          NoClasses,
		MinOn:            Duration(5 * time.Minute),
		MinOff:           Duration(10 * time.Second),
		BootsAtOnce:      32,
		BootsPerDay:      24,
		TimeZone:         "UTC",
		Sharing:          defaultSharing(),
		ShutdownDeadline: Duration(5 * time.Minute),
		BootGrace:        Duration(2 * time.Minute),
		ManualHold:       Duration(4 * time.Hour),
		Heartbeat:        Duration(10 * time.Second),
		SilentAfter:      Duration(45 * time.Second),
		Migration:        MigrateAcross,
		RightSizing:      Advise,
		LowLoad:          0.2,
		HighLoad:         0.8,
		MovesPerHost:     4,
		MoveCooldown:     Duration(30 * time.Minute),
		MoveDeadline:     Duration(15 * time.Minute),
		Oversubscribe:    1,
		MaxHeat:          0.9,
		ScalingSettings:  defaultScaling,
	}
}

// Validate reports the first setting that is out of range. Whether TimeZone exists is for the caller to check.
func (s *Settings) Validate() error {
	switch {
	case s.Mode != Advise && s.Mode != Act:
		return Invalid.Errorf("mode: %q is neither advise nor act", s.Mode)
	case !(s.SpeedWeight >= 0 && s.SpeedWeight <= 1):
		return Invalid.Errorf("speed_weight: %g is not between 0 and 1", s.SpeedWeight)
	case min(s.SleepAfter, s.MinOn, s.MinOff, s.ManualHold) < 0 || s.Spares < 0:
		return Invalid.Errorf("sleep_after, min_on, min_off, manual_hold and spares cannot be negative")
	case s.BootsAtOnce < 1 || s.BootsPerDay < 1:
		return Invalid.Errorf("boots_at_once and boots_per_day must be at least 1")
	case min(s.ShutdownDeadline, s.BootGrace).Std() < time.Second:
		return Invalid.Errorf("shutdown_deadline and boot_grace must be at least 1s")
	case s.Heartbeat.Std() < 100*time.Millisecond:
		return Invalid.Errorf("heartbeat: must be at least 100ms")
	case s.SilentAfter < 3*s.Heartbeat:
		return Invalid.Errorf("silent_after: must be at least three heartbeats, %v", 3*s.Heartbeat)
	case s.Migration != MigrateNever && s.Migration != MigrateWithin && s.Migration != MigrateAcross:
		return Invalid.Errorf("migration: %q is not never, within or across", s.Migration)
	case s.RightSizing != Advise && s.RightSizing != Act:
		return Invalid.Errorf("right_sizing: %q is neither advise nor act", s.RightSizing)
	case !(s.LowLoad >= 0 && s.LowLoad < s.HighLoad && s.HighLoad <= 1):
		return Invalid.Errorf("low_load and high_load must be shares from 0 to 1, in that order")
	case s.MovesPerHost < 1 || s.MovesPerHost > 1000 || s.MoveCooldown < 0 || s.MoveDeadline.Std() < time.Second:
		return Invalid.Errorf("moves_per_host must be from 1 to 1000, move_cooldown at least 0 and move_deadline 1s")
	case s.Oversubscribe < 1 || s.Oversubscribe > 100:
		return Invalid.Errorf("oversubscribe: %d is not between 1 (none) and 100", s.Oversubscribe)
	case !(s.MaxHeat > 0 && s.MaxHeat <= 1):
		return Invalid.Errorf("max_heat: must be over 0 and at most 1")
	}
	if err := s.Sharing.validate(); err != nil {
		return err
	}
	if err := s.Classes.validate(); err != nil {
		return err
	}
	if err := s.ScalingSettings.validate(); err != nil {
		return err
	}
	groups := map[string]bool{}
	for _, budget := range s.Budgets {
		if !(budget.Watts > 0 && budget.Watts < 1e9) || groups[budget.Group] {
			return Invalid.Errorf("budgets: the group %q needs exactly one budget, of more than 0 watts", budget.Group)
		}
		groups[budget.Group] = true
	}
	return nil
}
