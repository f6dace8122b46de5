package redfish

import (
	"encoding/json"
	"math"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/bmc/internal/driver"
)

// These types hold the few properties that Hepor reads. gofish's own decode null as 0, which would turn an unknown
// reading into 0 W, and reject a whole resource for one property of the wrong type.

// link is the path of a resource on the same BMC, or empty.
type link string

// toLink drops all but the path and query, so that the ways to spell one resource compare equal.
func toLink(reference string) link {
	u, err := url.Parse(reference)
	if err != nil || !strings.HasPrefix(u.Path, "/") {
		return ""
	}
	return link((&url.URL{Path: path.Clean(u.Path), RawQuery: u.RawQuery}).RequestURI())
}

func (l *link) UnmarshalJSON(data []byte) error {
	var object struct {
		ID string `json:"@odata.id"`
	}
	if json.Unmarshal(data, &object) != nil {
		_ = json.Unmarshal(data, &object.ID) // A bare string, or else no link.
	}
	*l = toLink(object.ID)
	return nil
}

// number is a reading that may be absent, null or quoted.
type number struct {
	value   float64
	known   bool
	present bool
}

func (n *number) UnmarshalJSON(data []byte) error {
	*n = number{present: true}
	value, err := strconv.ParseFloat(strings.Trim(string(data), `"`), 64)
	if err == nil && !math.IsNaN(value) && !math.IsInf(value, 0) {
		n.value, n.known = value, true
	}
	return nil
}

// text is a string that is safe to print.
type text string

func (t *text) UnmarshalText(raw []byte) error {
	*t = text(driver.Printable(string(raw)))
	return nil
}

type serviceRoot struct {
	Vendor, RedfishVersion text
	Systems, Chassis       link
	Links                  struct{ Sessions link }
}

type collection struct {
	Members []link
	Next    link `json:"Members@odata.nextLink"`
}

type computerSystem struct {
	uri                                    link
	ID, Name, HostName, SerialNumber, UUID text
	Manufacturer, Model, PowerState        text
	Links                                  struct{ Chassis []link }
	Actions                                struct {
		Reset resetAction `json:"#ComputerSystem.Reset"`
	}
}

type resetAction struct {
	// Target is kept as written: some BMCs insist on their trailing slash.
	Target  string
	Allowed []text `json:"ResetType@Redfish.AllowableValues"`
	Info    link   `json:"@Redfish.ActionInfo"`
}

type actionInfo struct {
	Parameters []struct {
		Name            string
		AllowableValues []text
	}
}

type chassis struct {
	uri                                                   link
	ID, ChassisType                                       text
	Power, Thermal, EnvironmentMetrics, Sensors, Controls link
	Links                                                 struct {
		ComputerSystems []link
		ContainedBy     link
	}
}

type status struct{ State string }

func (s status) working() bool { return s.State == "" || s.State == "Enabled" }

type powerResource struct {
	PowerControl []struct {
		PowerConsumedWatts number
		PowerLimit         *struct {
			LimitInWatts   number
			LimitException string
		}
	}
}

type thermalResource struct {
	Temperatures []struct {
		Name                                                        text
		ReadingCelsius, UpperThresholdCritical, UpperThresholdFatal number
		Status                                                      status
	}
	Fans []struct {
		Name, FanName, ReadingUnits, Units       text
		Reading, CurrentReading, MaxReadingRange number
		Status                                   status
	}
}

type environmentMetrics struct {
	PowerWatts, TemperatureCelsius struct{ Reading number }
	FanSpeedsPercent               []struct {
		DeviceName text
		Reading    number
	}
	PowerLimitWatts *control
}

type control struct {
	ControlType, ControlMode, PhysicalContext string
	SetPoint, AllowableMin, AllowableMax      number
	DataSourceURI                             link
}

type sensor struct {
	ID, Name                     text
	ReadingType, PhysicalContext string
	Reading, ReadingRangeMax     number
	SpeedRPM                     number
	Thresholds                   struct{ UpperCritical, UpperFatal struct{ Reading number } }
	Status                       status
}
