package state

import (
	"fmt"
	"time"

	"github.com/heporcloud/hepor/internal/saturate"
	"github.com/heporcloud/hepor/protocol"
)

// Arrival describes the migration that made an attempt: its cause, its expected saving, and in the end its real one.
type Arrival struct {
	From   protocol.HostName  `json:"from"`
	Source protocol.AttemptID `json:"source"`
	Cause  string             `json:"cause"`
	// Failure says why the task never ran here. With Aborted it stayed with Source; without, it ended on the way.
	Failure string `json:"failure,omitempty"`
	Aborted bool   `json:"called_off,omitempty"`
	// ForEnergy marks a migration that was made to save energy. Only those get a Saved.
	ForEnergy bool `json:"for_energy,omitempty"`
	// Cost is the move's own energy, and Gain what it saves for as long as the task stays. Both are estimates.
	Cost protocol.Millijoules `json:"cost_mj"`
	Gain protocol.Milliwatts  `json:"gain_mw"`
	// Expected is the saving that was predicted. Saved is set when the task leaves or ends: Gain over its time here, less
	// Cost.
	Expected protocol.Millijoules  `json:"expected_mj"`
	Saved    *protocol.Millijoules `json:"saved_mj,omitempty"`
}

// Words describes a, with the numbers that an operator needs to check it.
func (a *Arrival) Words() string {
	text := a.Cause
	if a.ForEnergy {
		text += fmt.Sprintf("; it costs %v and gains %v, for an expected saving of %v",
			a.Cost.Joules(), protocol.Watts(a.Gain)/1000, a.Expected.Joules())
	}
	switch {
	case a.Saved == nil:
		return text
	case *a.Saved >= 0:
		return text + fmt.Sprintf("; it paid, by %v", a.Saved.Joules())
	default:
		return text + fmt.Sprintf("; it fell short of its cost by %v", -a.Saved.Joules())
	}
}

// Moves holds the cluster's counts of migrations, and their measured cost.
type Moves struct {
	Done   int `json:"done"`
	Failed int `json:"failed"`
	// Judged counts the migrations for energy whose saving is known, and Paid those that recovered their cost. Saved is
	// the estimated sum over all of them.
	Judged int                  `json:"judged"`
	Paid   int                  `json:"paid"`
	Saved  protocol.Millijoules `json:"saved_mj"`

	// PerGiB is how long live migrations have taken, and EnergyPerGiB what they drew where a meter saw it.
	PerGiB       protocol.Duration    `json:"per_gib_s,omitempty"`
	EnergyPerGiB protocol.Millijoules `json:"per_gib_mj,omitempty"`
}

// movedMemory is what a migration is assumed to copy: the task's memory, or a small amount if it names none.
func movedMemory(asked protocol.Bytes) protocol.Bytes { return max(asked, 64*protocol.MiB) }

// MoveEnergy is Eq. 5 of the HeporCloud paper: a migration costs 0.512 J a megabyte plus 20.165 J.
func MoveEnergy(copied protocol.Bytes) protocol.Joules {
	return protocol.Joules(0.512*float64(copied)/1e6 + 20.165)
}

// Estimate returns what moving a task of this size would cost and take. Until a meter has seen a migration the
// cost is MoveEnergy, and the speed that of gigabit Ethernet.
func (m *Moves) Estimate(memory protocol.Bytes) (protocol.Joules, time.Duration) {
	size := float64(movedMemory(memory))
	cost, perGiB := MoveEnergy(movedMemory(memory)), 10*time.Second
	if m.EnergyPerGiB > 0 {
		cost = m.EnergyPerGiB.Joules() * protocol.Joules(size/float64(protocol.GiB))
	}
	if m.PerGiB > 0 {
		perGiB = m.PerGiB.Std()
	}
	return cost, protocol.ScaleDuration(perGiB, size/float64(protocol.GiB))
}

// recordArrival records that a task has started on the target of its migration, and what the copying cost.
func (s *State) recordArrival(target *Attempt) {
	m, took := &s.Moves, s.Clock.Time.Sub(target.Placed.Time)
	m.Done++
	target.job.Tasks[target.Task].FailedMoves = 0
	s.emitTaskEvent(protocol.EventMigrationDone, target, "has arrived from "+string(target.Arrival.From))
	if !target.Platform.MigratesLive() || took > s.Settings.MoveDeadline.Std() { // it waited for a silent host
		return
	}
	mebibytes := int64(movedMemory(target.job.Spec.Memory) / protocol.MiB)
	m.PerGiB = movingAverage(m.PerGiB, saturate.Mul(protocol.Duration(int64(took)/mebibytes), 1024).Clamped())
	if target.Energy.Source() == protocol.Measured { // the sender is taken to have drawn as much as the receiver
		m.EnergyPerGiB = movingAverage(m.EnergyPerGiB, saturate.MulDiv(target.Energy.Total, 2*1024, mebibytes))
	}
}

// movingAverage moves an average a quarter of the way to a new observation.
func movingAverage[T ~int64](average, seen T) T {
	if average == 0 {
		return seen
	}
	return average + (seen-average)/4
}

// recordPayback sets Arrival.Saved, when a task leaves the attempt to which it had migrated for energy.
func (s *State) recordPayback(attempt *Attempt) {
	arrival := attempt.Arrival
	if arrival == nil || !arrival.ForEnergy || arrival.Saved != nil {
		return
	}
	saved := -arrival.Cost
	if !attempt.Started.IsZero() {
		saved += arrival.Gain.Over(s.Clock.Time.Sub(attempt.Started.Time))
	}
	arrival.Saved = &saved
	s.Moves.Judged, s.Moves.Saved = s.Moves.Judged+1, saturate.Add(s.Moves.Saved, saved)
	if saved >= 0 {
		s.Moves.Paid++
	}
}
