package redfish

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/bmc/internal/driver"
	"github.com/heporcloud/hepor/protocol"
)

// poll is one pass over a system's readings. It fetches each resource once, takes one that the BMC does not deliver as
// empty, and stops at the first failure to get any answer.
type poll struct {
	driver       *Driver
	layout       *layout
	environments map[link]environmentMetrics
	powers       map[link]powerResource
	err          error
}

func (d *Driver) newPoll(l *layout) *poll {
	return &poll{driver: d, layout: l, environments: map[link]environmentMetrics{}, powers: map[link]powerResource{}}
}

func optional[T any](ctx context.Context, p *poll, uri link) T {
	var resource T
	if p.err == nil {
		var err error
		resource, err = get[T](ctx, p.driver, uri)
		p.note(err)
	}
	return resource
}

func once[T any](ctx context.Context, p *poll, seen map[link]T, uri link) T {
	if _, found := seen[uri]; !found {
		seen[uri] = optional[T](ctx, p, uri)
	}
	return seen[uri]
}

// Measure implements driver.Driver.
func (d *Driver) Measure(ctx context.Context, name string, power protocol.Power) (driver.Reading, error) {
	l, err := d.layout(ctx, name, power)
	if err != nil {
		return driver.Reading{}, err
	}
	return d.measure(ctx, l)
}

func (d *Driver) measure(ctx context.Context, l *layout) (driver.Reading, error) {
	p := d.newPoll(l)
	reading := driver.Reading{Watts: p.watts(ctx)}
	if limit, found := p.cap(ctx); found {
		reading.CanCap, reading.Cap = true, limit.watts
	}
	for _, c := range slices.Concat(l.whole, l.parts) {
		p.addHeat(ctx, c, &reading)
	}
	return reading, p.err
}

// watts prefers EnvironmentMetrics to the deprecated Power resource, and that to a sensor of total power.
func (p *poll) watts(ctx context.Context) *protocol.Watts {
	for _, c := range p.layout.whole {
		metrics := once(ctx, p, p.environments, c.EnvironmentMetrics)
		if watts := driver.Plausible(metrics.PowerWatts.Reading.value); watts != nil {
			return watts
		}
	}
	for _, c := range p.layout.whole {
		// The first entry is the chassis; later ones are its processors and memory.
		if controls := once(ctx, p, p.powers, c.Power).PowerControl; len(controls) > 0 {
			if watts := driver.Plausible(controls[0].PowerConsumedWatts.value); watts != nil {
				return watts
			}
		}
	}
	for _, c := range p.layout.whole {
		if total := optional[sensor](ctx, p, p.sensorsOf(ctx, c).total); total.Status.working() {
			if watts := driver.Plausible(total.Reading.value); watts != nil {
				return watts
			}
		}
	}
	return nil
}

// addHeat prefers Thermal, which gives everything in one request, to the sensors, and those to EnvironmentMetrics,
// which has no thresholds.
func (p *poll) addHeat(ctx context.Context, c chassis, reading *driver.Reading) {
	temperatures, fans := optional[thermalResource](ctx, p, c.Thermal).readings()
	if len(temperatures)+len(fans) == 0 {
		temperatures, fans = p.readSensors(ctx, p.sensorsOf(ctx, c).heat)
	}
	if len(temperatures)+len(fans) == 0 && !slices.ContainsFunc(p.layout.parts, c.is) {
		temperatures, fans = once(ctx, p, p.environments, c.EnvironmentMetrics).readings(c.ID)
	}
	reading.Temperatures, reading.Fans = append(reading.Temperatures, temperatures...), append(reading.Fans, fans...)
}

func (c chassis) is(other chassis) bool { return c.uri == other.uri }

func (t thermalResource) readings() (temperatures []driver.Temperature, fans []driver.Fan) {
	for _, s := range t.Temperatures {
		if s.ReadingCelsius.known && s.Status.working() {
			temperatures = append(temperatures,
				temperature(s.Name, s.ReadingCelsius, s.UpperThresholdCritical, s.UpperThresholdFatal))
		}
	}
	for _, f := range t.Fans {
		if speed := cmp.Or(f.Reading, f.CurrentReading); speed.known && f.Status.working() {
			percent := strings.EqualFold(string(cmp.Or(f.ReadingUnits, f.Units)), "Percent")
			fans = append(fans, fan(cmp.Or(f.Name, f.FanName), speed, f.MaxReadingRange, percent))
		}
	}
	return temperatures, fans
}

func (m environmentMetrics) readings(name text) (temperatures []driver.Temperature, fans []driver.Fan) {
	if m.TemperatureCelsius.Reading.known {
		temperatures = append(temperatures, temperature(name, m.TemperatureCelsius.Reading, number{}, number{}))
	}
	for _, f := range m.FanSpeedsPercent {
		if f.Reading.known {
			fans = append(fans, fan(f.DeviceName, f.Reading, number{}, true))
		}
	}
	return temperatures, fans
}

func temperature(name text, reading, critical, fatal number) driver.Temperature {
	return driver.Temperature{
		Name:     string(name),
		Celsius:  protocol.Celsius(reading.value),
		Critical: protocol.Celsius(cmp.Or(max(critical.value, 0), max(fatal.value, 0))),
	}
}

func fan(name text, speed, maximum number, percent bool) driver.Fan {
	if percent {
		return driver.Fan{Name: string(name), Speed: speed.value, Max: 100, Unit: driver.Percent}
	}
	return driver.Fan{Name: string(name), Speed: speed.value, Max: max(maximum.value, 0), Unit: driver.RPM}
}
