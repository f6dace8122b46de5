package export

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
)

// fleet makes one model of the hosts that share the stem of their name and all their figures.
func (o *Outcome) fleet(hosts []protocol.Host) *fleet.Fleet {
	f := &fleet.Fleet{ReferenceMHz: state.ReferenceMHz}
	places, taken := map[string]int{}, map[string]int{}
	for i := range hosts {
		host := &hosts[i]
		if host.Cores <= 0 || host.Memory <= 0 {
			o.Unjoined++
			continue
		}
		model := fleet.Model{
			Name: stem(host.Name), Arch: host.Arch, MHz: cmp.Or(host.MHz, state.ReferenceMHz), Power: host.PowerModel,
			Capacity: protocol.Resources{CPU: host.Cores, Memory: host.Memory, GPUs: host.GPUs, FPGAs: host.FPGAs},
			Groups:   host.Config.Groups, Labels: host.Config.Labels, GPUModel: host.GPUModel,
			BMC: bmcOf(host.Config.Control.Driver),
		}
		key := fmt.Sprintf("%#v", model)
		place, known := places[key]
		if !known {
			// No stem ends in a digit, so a numbered name is free.
			taken[model.Name]++
			if taken[model.Name] > 1 {
				model.Name = fmt.Sprintf("%s_%d", model.Name, taken[model.Name])
			}
			place, f.Models = len(f.Models), append(f.Models, model)
			places[key] = place
		}
		f.Models[place].Count++
		o.count(host)
	}
	return f
}

func (o *Outcome) count(host *protocol.Host) {
	o.Hosts++
	if host.CurveOrigin == protocol.CurveGuessed {
		o.Guessed++
	}
	if host.Emulated {
		o.Emulated++
	}
	if host.Config.Control.Driver == protocol.NoDriver {
		o.Unswitchable++
	}
}

// stem returns a host's name without its number, short enough for a model's.
func stem(name protocol.HostName) string {
	const longest = 45
	return cmp.Or(strings.TrimRight(string(name[:min(len(name), longest)]), "0123456789-_"), "host")
}

func bmcOf(driver protocol.Driver) fleet.BMC {
	switch driver {
	case protocol.NoDriver:
		return fleet.None
	case protocol.IPMI:
		return fleet.IPMI
	case protocol.WakeOnLAN:
		return fleet.WakeOnLAN
	default:
		return fleet.Redfish
	}
}
