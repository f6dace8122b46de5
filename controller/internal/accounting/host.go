package accounting

import (
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Draw returns a host's present watts, their source and their age. It prefers a fresh reading of the BMC, then one of
// the agent, and uses the power model for a host that is off, booting or stopping. The watts are nil if none of these
// applies, and the age is nil for the model.
func Draw(host *state.Host, power protocol.Power, view core.View,
) (*protocol.Watts, protocol.WattsSource, *protocol.Duration) {
	live, fresh := view.Live(host.Name), view.State().Settings.SilentAfter.Std()
	reading, stats := live.Reading, live.Stats
	switch {
	case reading != nil && reading.Watts != nil && live.ReadingAge < fresh:
		return reading.Watts, protocol.FromBMC, new(protocol.Duration(live.ReadingAge))
	case host.Power == protocol.PowerOn && stats != nil && live.StatsAge < fresh &&
		stats.WattsSource != "" && stats.WattsSource != protocol.FromNowhere:
		return &stats.Watts, stats.WattsSource, new(protocol.Duration(live.StatsAge))
	case host.Facts.Capacity.CPU == 0:
	case power == protocol.PowerOff:
		return new(host.Model().OffWatts), protocol.FromModel, nil
	case power == protocol.PowerBooting:
		return new(host.Model().Boot.Watts), protocol.FromModel, nil
	case power == protocol.PowerStopping:
		return new(host.Model().Shutdown.Watts), protocol.FromModel, nil
	}
	return nil, protocol.FromNowhere, nil
}

// HostEnergy returns a host's energy counters up to now. It adds the unsettled part of a sleep, or of one that advise
// mode recommends, which would otherwise show only minutes later.
func HostEnergy(host *state.Host, now state.Moment) state.HostEnergy {
	account, model := host.Energy, host.Model()
	if host.Facts.Capacity.CPU == 0 {
		return account
	}
	gap := max(now.Time.Sub(account.Settled), 0)
	off := model.OffWatts.Milli().Over(gap)
	saving := model.Watts.Idle().Milli().Over(gap) - off
	switch {
	case host.Power == protocol.PowerOff:
		account.Off = account.Off.Plus(protocol.Energy{Total: off, Estimated: off})
		account.Saved += saving
	case host.AdvisedOff:
		account.Advised += saving
	}
	return account
}

// SumEnergy adds the energy of two hosts. It leaves out their bills.
func SumEnergy(a, b state.HostEnergy) state.HostEnergy {
	return state.HostEnergy{
		Tasks: a.Tasks.Plus(b.Tasks), Idle: a.Idle.Plus(b.Idle), Off: a.Off.Plus(b.Off),
		Switching: a.Switching.Plus(b.Switching), Saved: a.Saved + b.Saved, Advised: a.Advised + b.Advised,
	}
}

// EnergyUse converts energy counters to the API's form.
func EnergyUse(sum state.HostEnergy) protocol.EnergyUse {
	return protocol.EnergyUse{
		Total: sum.Total().Total.Joules(), Estimated: sum.Total().Estimated.Joules(),
		Tasks: sum.Tasks.Total.Joules(), Idle: sum.Idle.Total.Joules(), Off: sum.Off.Total.Joules(),
		Switching: sum.Switching.Total.Joules(), Saved: sum.Saved.Joules(), Advised: sum.Advised.Joules(),
	}
}
