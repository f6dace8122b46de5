package redfish

import (
	"cmp"
	"context"
	"errors"
	"path"
	"time"

	"github.com/heporcloud/hepor/bmc/internal/driver"
	"github.com/heporcloud/hepor/internal/lazy"
)

// Each sensor costs a request, and a GPU server has hundreds.
const (
	maxSearchedSensors = 64 // for each chassis
	maxPolledSensors   = 48 // for each system
)

var (
	// The search skips members whose names match unwantedSensor, unless they also match wantedSensor.
	wantedSensor   = lazy.Regexp(`(?i)temp|fan|total`)
	unwantedSensor = lazy.Regexp(`(?i)volt|current|energy|freq|util`)
	totalPower     = lazy.Regexp(`(?i)total|(system|board|platform|node)[ _]?(input)?[ _]?(power|pwr)[ _]?(cons|$)`)
	partPower      = lazy.Regexp(`(?i)cpu|gpu|mem|dimm|fan|psu|output`)
	fanName        = lazy.Regexp(`(?i)fan`)
)

// sensorLinks are the sensors of one chassis that are worth polling.
type sensorLinks struct {
	total link
	heat  []link
}

// note ends the poll unless the BMC answered, and has the layout searched again soon if the BMC was only busy.
func (p *poll) note(err error) {
	switch soon := time.Now().Add(partialLayoutTTL); {
	case err != nil && !answered(err):
		p.err = err
	case errors.Is(err, driver.ErrUnreachable) && soon.Before(p.layout.expires):
		p.layout.expires = soon
	}
}

func (p *poll) members(ctx context.Context, uri link) []link {
	if p.err != nil {
		return nil
	}
	uris, err := p.driver.members(ctx, uri)
	p.note(err)
	return uris
}

func (p *poll) sensorsOf(ctx context.Context, c chassis) sensorLinks {
	found, searched := p.layout.sensors[c.Sensors]
	if searched {
		return found
	}
	room := maxPolledSensors
	for _, others := range p.layout.sensors {
		room -= len(others.heat)
	}
	uris := filter(p.members(ctx, c.Sensors), func(uri link) bool {
		name := path.Base(string(uri))
		return room > 0 && (wantedSensor().MatchString(name) || !unwantedSensor().MatchString(name))
	})
	for _, uri := range uris[:min(len(uris), maxSearchedSensors)] {
		switch s := optional[sensor](ctx, p, uri); {
		case s.isTotalPower():
			found.total = cmp.Or(found.total, uri)
		case (s.ReadingType == "Temperature" || s.isFan()) && len(found.heat) < room:
			found.heat = append(found.heat, uri)
		}
	}
	if p.err == nil {
		p.layout.sensors[c.Sensors] = found
	}
	return found
}

func (s sensor) isTotalPower() bool {
	if s.ReadingType != "Power" || partPower().MatchString(string(s.ID)) {
		return false
	}
	switch s.PhysicalContext {
	case "Chassis", "ComputerSystem":
		return true
	case "", "SystemBoard":
		return totalPower().MatchString(string(s.ID))
	default:
		return false
	}
}

func (s sensor) isFan() bool {
	return s.ReadingType == "Rotational" || s.ReadingType == "Percent" &&
		(s.PhysicalContext == "Fan" || s.SpeedRPM.present || fanName().MatchString(string(s.ID)))
}

func (p *poll) readSensors(ctx context.Context, uris []link) (temperatures []driver.Temperature, fans []driver.Fan) {
	for _, uri := range uris {
		switch s := optional[sensor](ctx, p, uri); {
		case !s.Reading.known || !s.Status.working():
		case s.isFan():
			fans = append(fans, fan(cmp.Or(s.Name, s.ID), s.Reading, s.ReadingRangeMax, s.ReadingType == "Percent"))
		default:
			temperatures = append(temperatures, temperature(cmp.Or(s.Name, s.ID), s.Reading,
				s.Thresholds.UpperCritical.Reading, s.Thresholds.UpperFatal.Reading))
		}
	}
	return temperatures, fans
}
