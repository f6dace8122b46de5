package bmcsim

import (
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

const (
	enclosureID  = "Enclosure"
	enclosureURI = root + "/Chassis/" + enclosureID
)

func (s *system) chassisURI() string { return root + "/Chassis/" + url.PathEscape(s.ID) }

// readings is a system's status as Redfish gives it, where nil becomes null.
type readings struct {
	watts, cap         *protocol.Watts
	celsius            protocol.Celsius
	fanRPM, fanPercent int
}

func (s *system) readings() readings {
	status := s.Machine.Status()
	r := readings{
		celsius: status.Temperature,
		fanRPM:  int(math.Round(status.Fan * maxFanRPM)), fanPercent: int(math.Round(status.Fan * 100)),
	}
	if !s.faults.has(NullWatts) {
		r.watts = &status.Watts
	}
	if status.Cap > 0 {
		r.cap = &status.Cap
	}
	return r
}

func (b *Redfish) getAllChassis(w http.ResponseWriter, _ *http.Request) {
	var members []string
	if b.modular {
		members = append(members, enclosureURI)
	}
	for _, s := range b.systems {
		members = append(members, s.chassisURI())
	}
	reply(w, http.StatusOK, collection(root+"/Chassis", "ChassisCollection", members))
}

func (b *Redfish) getEnclosure(w http.ResponseWriter, _ *http.Request) {
	var systems, sleds []string
	for _, s := range b.systems {
		systems, sleds = append(systems, s.uri()), append(sleds, s.chassisURI())
	}
	reply(w, http.StatusOK, resource(enclosureURI, "Chassis.v1_15_0", enclosureID, object{
		"ChassisType": "Enclosure", "Manufacturer": vendor, "Status": healthy(),
		"Links": object{"ComputerSystems": refs(systems), "Contains": refs(sleds)},
	}))
}

func (b *Redfish) getChassis(w http.ResponseWriter, _ *http.Request, s *system) {
	uri, links := s.chassisURI(), object{"ComputerSystems": refs([]string{s.uri()})}
	chassis := resource(uri, "Chassis.v1_15_0", s.ID, object{
		"Manufacturer": vendor, "Model": b.model(), "Status": healthy(), "PowerState": powerStates[s.power()],
		"Links": links,
	})
	if b.modular {
		chassis["ChassisType"], links["ContainedBy"] = "Sled", ref(enclosureURI)
		chassis["EnvironmentMetrics"], chassis["Sensors"] = ref(uri+"/EnvironmentMetrics"), ref(uri+"/Sensors")
	} else {
		chassis["ChassisType"], chassis["Power"], chassis["Thermal"] = "RackMount", ref(uri+"/Power"), ref(uri+"/Thermal")
	}
	reply(w, http.StatusOK, chassis)
}

// entry adds to properties what the only member of an array in Power or Thermal has.
func entry(uri, name string, properties object) []object {
	maps.Copy(properties, object{"@odata.id": uri + "/0", "MemberId": "0", "Name": name, "Status": healthy()})
	return []object{properties}
}

func (*Redfish) getPower(w http.ResponseWriter, _ *http.Request, s *system) {
	uri, now := s.chassisURI()+"/Power", s.readings()
	reply(w, http.StatusOK, resource(uri, "Power.v1_5_0", "Power", object{
		"PowerControl": entry(uri+"#/PowerControl", "System", object{
			"PowerConsumedWatts": now.watts,
			"PowerLimit":         object{"LimitInWatts": now.cap, "LimitException": "LogEventOnly"},
		}),
	}))
}

func (*Redfish) patchPower(w http.ResponseWriter, r *http.Request, s *system) {
	var patch struct {
		PowerControl []struct {
			PowerLimit *struct{ LimitInWatts protocol.Watts }
		}
	}
	switch {
	case !decode(w, r, &patch):
	case len(patch.PowerControl) != 1 || patch.PowerControl[0].PowerLimit == nil:
		fail(w, http.StatusBadRequest, "PropertyMissing", "Only PowerControl/0/PowerLimit can be changed.")
	default:
		s.answerCap(w, patch.PowerControl[0].PowerLimit.LimitInWatts)
	}
}

func (s *system) answerCap(w http.ResponseWriter, limit protocol.Watts) {
	if limit.Validate() != nil {
		fail(w, http.StatusBadRequest, "PropertyValueOutOfRange", "The limit is out of range.")
		return
	}
	s.Machine.SetCap(limit)
	w.WriteHeader(http.StatusNoContent)
}

func (*Redfish) getThermal(w http.ResponseWriter, _ *http.Request, s *system) {
	uri, now := s.chassisURI()+"/Thermal", s.readings()
	reply(w, http.StatusOK, resource(uri, "Thermal.v1_5_0", "Thermal", object{
		"Temperatures": entry(uri+"#/Temperatures", "CPU", object{
			"ReadingCelsius": now.celsius, "UpperThresholdCritical": CriticalTemperature, "PhysicalContext": "CPU",
		}),
		"Fans": entry(uri+"#/Fans", "Fan", object{
			"Reading": now.fanRPM, "ReadingUnits": "RPM", "MinReadingRange": 0, "MaxReadingRange": maxFanRPM,
		}),
	}))
}

func (*Redfish) getMetrics(w http.ResponseWriter, _ *http.Request, s *system) {
	sensors, now, mode := s.chassisURI()+"/Sensors/", s.readings(), "Automatic"
	if now.cap == nil {
		mode = "Disabled"
	}
	reply(w, http.StatusOK, resource(s.chassisURI()+"/EnvironmentMetrics", "EnvironmentMetrics.v1_3_0", "Metrics", object{
		"PowerWatts":         object{"Reading": now.watts, "DataSourceUri": sensors + "TotalPower"},
		"TemperatureCelsius": object{"Reading": now.celsius, "DataSourceUri": sensors + "CPUTemp"},
		"FanSpeedsPercent":   []object{{"DeviceName": "Fan", "Reading": now.fanPercent, "DataSourceUri": sensors + "Fan"}},
		"PowerLimitWatts":    object{"SetPoint": now.cap, "ControlMode": mode},
	}))
}

func (*Redfish) patchMetrics(w http.ResponseWriter, r *http.Request, s *system) {
	var patch struct {
		PowerLimitWatts *struct {
			SetPoint    protocol.Watts
			ControlMode string
		}
	}
	switch {
	case !decode(w, r, &patch):
	case patch.PowerLimitWatts == nil:
		fail(w, http.StatusBadRequest, "PropertyMissing", "Only PowerLimitWatts can be changed.")
	case patch.PowerLimitWatts.ControlMode == "Disabled":
		s.answerCap(w, 0)
	default:
		s.answerCap(w, patch.PowerLimitWatts.SetPoint)
	}
}

// sensors returns the properties of a sled's sensors, by ID.
func (s *system) sensors() map[string]object {
	now := s.readings()
	return map[string]object{
		"TotalPower": {"ReadingType": "Power", "ReadingUnits": "W", "PhysicalContext": "Chassis", "Reading": now.watts},
		"CPUTemp": {
			"ReadingType": "Temperature", "ReadingUnits": "Cel", "PhysicalContext": "CPU", "Reading": now.celsius,
			"Thresholds": object{"UpperCritical": object{"Reading": CriticalTemperature}},
		},
		"Fan": {
			"ReadingType": "Percent", "ReadingUnits": "%", "PhysicalContext": "Fan", "Reading": now.fanPercent,
			"SpeedRPM": now.fanRPM,
		},
	}
}

func (*Redfish) getSensors(w http.ResponseWriter, _ *http.Request, s *system) {
	var members []string
	for _, id := range slices.Sorted(maps.Keys(s.sensors())) {
		members = append(members, s.chassisURI()+"/Sensors/"+id)
	}
	reply(w, http.StatusOK, collection(s.chassisURI()+"/Sensors", "SensorCollection", members))
}

func (*Redfish) getSensor(w http.ResponseWriter, r *http.Request, s *system) {
	id := r.PathValue("sensor")
	properties, found := s.sensors()[id]
	if !found {
		missing(w)
		return
	}
	properties["Status"] = healthy()
	reply(w, http.StatusOK, resource(s.chassisURI()+"/Sensors/"+id, "Sensor.v1_2_0", id, properties))
}
