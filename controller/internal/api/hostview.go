package api

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"strconv"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func showHost(c call, host *state.Host, view core.View) protocol.Host {
	outlook, live, facts := view.Engine().HostStatus(host.Name), view.Live(host.Name), &host.Facts
	shown := protocol.Host{
		Name: host.Name, Power: outlook.Power, Inferred: host.Inferred, Since: wall(host.Since), Revision: revision(host),
		Why: outlook.Why, Agent: outlook.Agent, Boot: host.Boot, BMCFailure: outlook.BMCFailure,
		Cap: outlook.Cap, Heat: outlook.Heat, Conditions: outlook.Conditions,
		Emulated: facts.Emulated, Arch: facts.Arch, Model: facts.Model, MHz: facts.MHz, Limits: facts.Limits,
		Version: facts.Version, Cores: facts.Capacity.CPU, Memory: facts.Capacity.Memory,
		GPUs: facts.Capacity.GPUs, GPUModel: facts.GPUModel, FPGAs: facts.Capacity.FPGAs,
		Platforms: []protocol.Platform{}, Hypervisor: facts.Hypervisor,
		Reserved: host.Reserved(), Tasks: len(host.Attempts()),
		Drain: host.Drain, Fault: host.Fault, Faults: host.StandingFaults(), BMCVerified: host.BMCVerified(),
		AdvisedOff: host.AdvisedOff,
		Test: protocol.HostTest{
			Stage: host.Test.Stage, Passed: host.Test.Passed, Failure: host.Test.Failure, Ended: wall(host.Test.Ended),
		},
		Config: host.Config, HasPassword: len(host.SealedPassword) > 0,
		PowerModel: *host.Model(), CurveOrigin: curveOrigin(host), Energy: energyUse(accountOf(host, view.Now())),
	}
	shown.Watts, shown.WattsSource, shown.WattsAge = watts(host, outlook.Power, view)
	if facts.Capacity.CPU > 0 {
		shown.Platforms = facts.Platforms.List()
	}
	if host.Identity == nil {
		shown.Agent = protocol.AgentNotJoined
	}
	if hold := host.Hold; hold != nil {
		shown.Hold = &protocol.HostHold{
			Goal: hold.Goal, Cause: hold.Cause, By: hold.By, Until: wall(hold.Until), Once: hold.Once,
		}
	}
	if live.Stats != nil && !live.Silent && host.Power == protocol.PowerOn {
		shown.Stats = new(*live.Stats)
		shown.Stats.Attempts = nil
	}
	if !c.IsAdmin() {
		shown.Config.Control = protocol.PowerControl{Driver: host.Config.Control.Driver}
	} else if shown.BMCFailure != "" && live.Reading != nil { // the engine knows only the kind of failure
		shown.BMCFailure = cmp.Or(live.Reading.Failure, shown.BMCFailure)
	}
	return shown
}

func revision(host *state.Host) string {
	hash := fnv.New64a()
	fmt.Fprint(hash, host.Power, host.Since, host.Boot, len(host.Attempts()), host.Hold, host.Drain, host.Fault, host.Test)
	return strconv.FormatUint(hash.Sum64(), 36)
}

func curveOrigin(host *state.Host) protocol.CurveOrigin {
	switch {
	case host.Config.Model.Watts != nil:
		return protocol.CurveTyped
	case host.Learnt.Watts != nil:
		return protocol.CurveLearnt
	default:
		return protocol.CurveGuessed
	}
}

// watts returns the best figure that is fresh: the BMC's, the agent's, or for a host whose agent is down the model's.
func watts(host *state.Host, power protocol.Power, view core.View,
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

// accountOf returns a host's account with the part of its present sleep that is not settled yet, which would otherwise
// show only minutes later.
func accountOf(host *state.Host, now state.Moment) state.HostEnergy {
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

func addAccounts(a, b state.HostEnergy) state.HostEnergy {
	return state.HostEnergy{
		Tasks: a.Tasks.Plus(b.Tasks), Idle: a.Idle.Plus(b.Idle), Off: a.Off.Plus(b.Off),
		Switching: a.Switching.Plus(b.Switching), Saved: a.Saved + b.Saved, Advised: a.Advised + b.Advised,
	}
}

func energyUse(sum state.HostEnergy) protocol.EnergyUse {
	return protocol.EnergyUse{
		Total: sum.Total().Total.Joules(), Estimated: sum.Total().Estimated.Joules(),
		Tasks: sum.Tasks.Total.Joules(), Idle: sum.Idle.Total.Joules(), Off: sum.Off.Total.Joules(),
		Switching: sum.Switching.Total.Joules(), Saved: sum.Saved.Joules(), Advised: sum.Advised.Joules(),
	}
}
