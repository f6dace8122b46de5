package api

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"strconv"

	"github.com/heporcloud/hepor/controller/internal/accounting"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func showHost(c call, host *state.Host, view core.View) protocol.Host {
	status, live, facts := view.Engine().HostStatus(host.Name), view.Live(host.Name), &host.Facts
	shown := protocol.Host{
		Name: host.Name, Power: status.Power, Inferred: host.Inferred, Since: wall(host.Since), Revision: revision(host),
		Why: status.Why, Agent: status.Agent, Boot: host.Boot, BMCFailure: status.BMCFailure,
		Cap: status.Cap, Heat: status.Heat, Conditions: status.Conditions,
		Emulated: facts.Emulated, Arch: facts.Arch, Model: facts.Model, MHz: facts.MHz, Limits: facts.Limits,
		Version: facts.Version, Cores: facts.Capacity.CPU, Memory: facts.Capacity.Memory,
		GPUs: facts.Capacity.GPUs, GPUModel: facts.GPUModel, FPGAs: facts.Capacity.FPGAs,
		Platforms: []protocol.Platform{}, Hypervisor: facts.Hypervisor,
		Reserved: host.Reserved(), Tasks: len(host.Attempts()),
		Drain: host.Drain, Fault: host.Fault, Faults: host.ActiveFaults(), BMCVerified: host.BMCVerified(),
		AdvisedOff: host.AdvisedOff,
		Test: protocol.HostTest{
			Stage: host.Test.Stage, Passed: host.Test.Passed, Failure: host.Test.Failure, Ended: wall(host.Test.Ended),
		},
		Config: host.Config, HasPassword: len(host.SealedPassword) > 0,
		PowerModel: *host.Model(), CurveOrigin: curveOrigin(host),
		Energy: accounting.EnergyUse(accounting.HostEnergy(host, view.Now())),
	}
	shown.Watts, shown.WattsSource, shown.WattsAge = accounting.Draw(host, status.Power, view)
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

// revision changes whenever something changes that a watcher of the host waits for.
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
