package bmcsim

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

const (
	resetPath  = "/Actions/ComputerSystem.Reset"
	gpuBoardID = "GPU_Baseboard"
)

var powerStates = map[protocol.Power]string{
	protocol.PowerOn: "On", protocol.PowerBooting: "PoweringOn",
	protocol.PowerOff: "Off", protocol.PowerStopping: "PoweringOff",
}

func (s *system) uri() string { return root + "/Systems/" + url.PathEscape(s.ID) }

func (b *Redfish) model() string {
	if b.modular {
		return "Emulated microserver"
	}
	return "Emulated rack server"
}

func (b *Redfish) getSystems(w http.ResponseWriter, _ *http.Request) {
	var members []string
	for _, s := range b.systems {
		members = append(members, s.uri())
	}
	if b.faults.has(Reorder) {
		first := int(b.listings.Add(1)) % max(len(members), 1)
		members = slices.Concat([]string{root + "/Systems/" + gpuBoardID}, members[first:], members[:first])
	}
	reply(w, http.StatusOK, collection(root+"/Systems", "ComputerSystemCollection", members))
}

func (b *Redfish) getGPUBoard(w http.ResponseWriter, _ *http.Request) {
	if !b.faults.has(Reorder) {
		missing(w)
		return
	}
	reply(w, http.StatusOK, resource(root+"/Systems/"+gpuBoardID, "ComputerSystem.v1_13_0", gpuBoardID, object{
		"SystemType": "Physical", "PowerState": "On", "Status": healthy(),
	}))
}

func (b *Redfish) getSystem(w http.ResponseWriter, _ *http.Request, s *system) {
	action := object{"target": s.uri() + resetPath}
	if b.modular {
		action["@Redfish.ActionInfo"] = s.uri() + "/ResetActionInfo"
	} else {
		action["ResetType@Redfish.AllowableValues"] = s.resets()
	}
	reply(w, http.StatusOK, resource(s.uri(), "ComputerSystem.v1_13_0", s.ID, object{
		"SystemType": "Physical", "Manufacturer": vendor, "Model": b.model(), "Status": healthy(),
		"PowerState": powerStates[s.power()], "Boot": object{"BootSourceOverrideEnabled": "Disabled"},
		"Links":   object{"Chassis": refs([]string{s.chassisURI()})},
		"Actions": object{"#ComputerSystem.Reset": action},
	}))
}

func (*Redfish) getResetInfo(w http.ResponseWriter, _ *http.Request, s *system) {
	reply(w, http.StatusOK, resource(s.uri()+"/ResetActionInfo", "ActionInfo.v1_1_2", "ResetActionInfo", object{
		"Parameters": []object{{"Name": "ResetType", "Required": true, "DataType": "String", "AllowableValues": s.resets()}},
	}))
}

func (*Redfish) postReset(w http.ResponseWriter, r *http.Request, s *system) {
	var request struct{ ResetType reset }
	if !decode(w, r, &request) {
		return
	}
	switch s.apply(request.ResetType) {
	case accepted:
		w.WriteHeader(http.StatusNoContent)
	case notOffered:
		fail(w, http.StatusBadRequest, "ActionParameterValueNotInList", "The system does not offer that ResetType.")
	case alreadyThere:
		fail(w, http.StatusConflict, "NoOperation", "The system is already in that state.")
	}
}
