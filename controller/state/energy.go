package state

import (
	"time"

	"github.com/heporcloud/hepor/controller/state/tariff"
	"github.com/heporcloud/hepor/internal/saturate"
	"github.com/heporcloud/hepor/protocol"
)

// Use is what energy was spent on.
type Use string

// The uses. Together they are all that a host drew.
const (
	UseTasks Use = "tasks"
	UseIdle  Use = "idle"
	UseOff   Use = "off"
	// UseSwitching is booting and stopping.
	UseSwitching Use = "switching"
)

// EnergyEntry is energy that was drawn since the host's last entries.
type EnergyEntry struct {
	At   Moment
	Host protocol.HostName
	Use  Use
	// Job and Owner go with UseTasks.
	Job    protocol.JobID
	Owner  protocol.UserName
	Energy protocol.Energy
	// Span is the time before At over which it was drawn.
	Span time.Duration
	Bill tariff.Bill
}

// HostEnergy is a host's energy account since it was added. An agent's counters fill it while the host is on, and its
// power model at other times.
type HostEnergy struct {
	Tasks     protocol.Energy `json:"tasks"`
	Idle      protocol.Energy `json:"idle"`
	Off       protocol.Energy `json:"off"`
	Switching protocol.Energy `json:"switching"`
	// Saved is estimated against idling all the time. It counts sleeps less their boots, and nothing while the power is
	// unknown. Advised is what the sleeps of advise mode would have saved.
	Saved   protocol.Millijoules `json:"saved_mj"`
	Advised protocol.Millijoules `json:"advised_mj"`
	HostBills

	// Settled is the time up to which the account is complete.
	Settled Time `json:"settled"`
	// IdleCounter is the last reading of the agent's counter in this boot.
	IdleCounter protocol.Energy `json:"idle_counter"`
}

// Total returns all that the host drew.
func (e *HostEnergy) Total() protocol.Energy {
	return e.Tasks.Plus(e.Idle).Plus(e.Off).Plus(e.Switching)
}

// Settle brings the accounts of hosts that are not on up to date. Those that are on are settled by their reports.
type Settle struct{}

func (*Settle) apply(s *State) *protocol.Error {
	for _, host := range s.Hosts {
		if host.Power != protocol.PowerOn {
			s.estimateGap(host)
		}
	}
	return nil
}

// settleIdle charges a host what its agent's idle counter has gained, and settles its account.
func (s *State) settleIdle(host *Host, counter protocol.Energy) {
	s.chargeHost(host, UseIdle, &host.Energy.Idle, counter.Since(host.Energy.IdleCounter))
	if counter.Total > host.Energy.IdleCounter.Total {
		host.Energy.IdleCounter = counter
	}
	s.settleAccount(host)
}

// settleAccount moves the end of a host's account to now, and returns the time that this adds.
func (s *State) settleAccount(host *Host) time.Duration {
	gap := s.Clock.Time.Sub(host.Energy.Settled)
	host.Energy.Settled = s.Clock.Time
	s.recordStretch(host, gap)
	if host.AdvisedOff {
		advised := (host.model.Watts.Idle().Milli() - host.model.OffWatts.Milli()).Over(gap)
		host.Energy.Advised = saturate.Add(host.Energy.Advised, advised)
		host.Energy.AdvisedBill = host.Energy.AdvisedBill.Plus(s.bill(estimate(advised), gap))
	}
	return gap
}

// estimateGap charges a host the time since its account was last settled, from its power model. It is for a time that
// no agent's counter will cover.
func (s *State) estimateGap(host *Host) {
	account, model := &host.Energy, &host.model
	gap := s.settleAccount(host)
	if gap <= 0 || host.Facts.Capacity.CPU == 0 {
		return
	}
	idle := model.Watts.Idle().Milli().Over(gap)
	use, total, drawn := UseSwitching, &account.Switching, idle
	switch host.Power {
	case protocol.PowerOff:
		use, total, drawn = UseOff, &account.Off, model.OffWatts.Milli().Over(gap)
	case protocol.PowerBooting:
		drawn = model.Boot.Watts.Milli().Over(gap)
	case protocol.PowerStopping:
		drawn = model.Shutdown.Watts.Milli().Over(gap)
	case protocol.PowerOn, protocol.PowerUnknown:
		use, total = UseIdle, &account.Idle
	}
	s.recordSaving(host, idle-drawn)
	if len(host.attempts) == 0 {
		if use == UseIdle {
			account.IdleCounter = account.IdleCounter.Plus(estimate(drawn))
		}
		s.chargeHost(host, use, total, estimate(drawn))
		return
	}
	// Eq. 11 of the HeporCloud paper, with each attempt taken to use all that it reserved. Raising the counters keeps an
	// agent that does come back from being charged for the same time again.
	dynamic := model.Watts.Peak().Milli() - model.Watts.Idle().Milli()
	for _, attempt := range host.attempts {
		own := dynamic * protocol.Milliwatts(attempt.Reserved.CPU) / protocol.Milliwatts(host.Facts.Capacity.CPU)
		ran := min(gap, s.Clock.Time.Sub(attempt.Placed.Time))
		share := estimate(drawn/protocol.Millijoules(len(host.attempts)) + own.Over(ran))
		attempt.Counter = attempt.Counter.Plus(share)
		s.chargeAttempt(host, attempt, share)
	}
}

func estimate(amount protocol.Millijoules) protocol.Energy {
	return protocol.Energy{Total: amount, Estimated: amount}
}

// chargeHost adds energy that no task used to one of the totals of a host's account.
func (s *State) chargeHost(host *Host, use Use, total *protocol.Energy, amount protocol.Energy) {
	if amount.Total > 0 {
		*total = total.Plus(amount)
		s.recordEnergy(host, 0, EnergyEntry{Use: use, Energy: amount})
	}
}

// chargeAttempt adds energy to an attempt, its job and its host.
func (s *State) chargeAttempt(host *Host, attempt *Attempt, amount protocol.Energy) {
	if amount.Total <= 0 {
		return
	}
	job := attempt.job
	attempt.Energy, job.Energy = attempt.Energy.Plus(amount), job.Energy.Plus(amount)
	host.Energy.Tasks = host.Energy.Tasks.Plus(amount)
	job.Bill = job.Bill.Plus(s.recordEnergy(host, attempt.Placed.Time, EnergyEntry{
		Use: UseTasks, Job: job.ID, Owner: job.Owner, Energy: amount,
	}))
}

// SwitchingCost returns what a shutdown and a boot draw beyond being off for as long.
func SwitchingCost(model *protocol.PowerModel) protocol.Millijoules {
	off := model.OffWatts.Milli()
	return max((model.Shutdown.Watts.Milli()-off).Over(model.Shutdown.Time.Std())+
		(model.Boot.Watts.Milli()-off).Over(model.Boot.Time.Std()), 0)
}
