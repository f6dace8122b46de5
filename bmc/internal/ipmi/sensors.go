package ipmi

import (
	"context"
	"math"
	"time"

	"github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/heporcloud/hepor/bmc/internal/driver"
	"github.com/heporcloud/hepor/internal/lazy"
	"github.com/heporcloud/hepor/protocol"
)

const (
	maxRecords    = 1024
	lastRecord    = 0xffff
	sensorListTTL = time.Hour
	// partialListTTL is for a list that ended in an error.
	partialListTTL = time.Minute
)

var (
	partPower   = lazy.Regexp(`(?i)cpu|gpu|mem|dimm|fan|vr|out|proc|soc|pkg`)
	supplyPower = lazy.Regexp(`(?i)^ps|psu|supply`)
	totalPower  = lazy.Regexp(`(?i)total|sys|consum|node|platform|^(input )?(power|pwr|watts)( meter| draw)?$`)
)

// listSensors reads the SDR repository for the BMC's own analogue sensors of power, temperature and fan speed.
func (d *Driver) listSensors(ctx context.Context, c *client.Client) error {
	var found []*types.SDRFull
	ttl := sensorListTTL
	for id, count := uint16(0), 0; id != lastRecord && count < maxRecords; count++ {
		record, err := c.GetSDR(ctx, id)
		if unanswered(err) != nil {
			return err
		}
		if err != nil {
			ttl = partialListTTL
			break
		}
		if sdr, err := types.ParseSDR(record.RecordData, record.NextRecordID); err == nil && isWanted(sdr.Full) {
			found = append(found, sdr.Full)
		}
		id = record.NextRecordID
	}
	d.sensors, d.sensorsExpire = found, time.Now().Add(ttl)
	return nil
}

func isWanted(s *types.SDRFull) bool {
	// The same number means another sensor on another controller or LUN.
	if s == nil || !s.HasAnalogReading() || uint8(s.GeneratorID) != types.BMC_SA || s.GeneratorID>>8&3 != 0 {
		return false
	}
	unit := s.SensorUnit.BaseUnit
	return unit == types.SensorUnitType_Watts || unit == types.SensorUnitType_DegreesC || isFan(s)
}

func isFan(s *types.SDRFull) bool {
	return s.SensorUnit.BaseUnit == types.SensorUnitType_RPM ||
		s.SensorType == types.SensorTypeFan && s.SensorUnit.Percentage
}

// readSensors takes watts from a sensor of the whole system, or else adds up what the power supplies draw.
func (d *Driver) readSensors(ctx context.Context, c *client.Client, reading *driver.Reading) error {
	if time.Now().After(d.sensorsExpire) {
		if err := d.listSensors(ctx, c); err != nil {
			return err
		}
	}
	var supplies float64
	for _, s := range d.sensors {
		name, isWatts := driver.Printable(string(s.IDStringBytes)), s.SensorUnit.BaseUnit == types.SensorUnitType_Watts
		if isWatts && (reading.Watts != nil || partPower().MatchString(name)) {
			continue
		}
		answer, err := c.GetSensorReading(ctx, uint8(s.SensorNumber))
		if unanswered(err) != nil {
			return err
		}
		if isWatts && err != nil && !isCode(err, codeNotPresent) {
			supplies = math.NaN() // A sum without one supply would understate the draw.
		}
		if err != nil || answer.ReadingUnavailable || answer.SensorScanningDisabled {
			continue
		}
		switch value := s.ConvertReading(answer.Reading); {
		case isFan(s):
			reading.Fans = append(reading.Fans, fan(s, name, value))
		case !isWatts:
			reading.Temperatures = append(reading.Temperatures, temperature(s, name, value))
		case supplyPower().MatchString(name):
			supplies += value
		case totalPower().MatchString(name):
			reading.Watts = driver.Plausible(value)
		}
	}
	if reading.Watts == nil {
		reading.Watts = driver.Plausible(supplies)
	}
	return nil
}

func temperature(s *types.SDRFull, name string, value float64) driver.Temperature {
	t := driver.Temperature{Name: name, Celsius: protocol.Celsius(value)}
	if s.Mask.Threshold.UCR.Readable {
		t.Critical = protocol.Celsius(s.ConvertReading(s.UCR_Raw))
	}
	return t
}

func fan(s *types.SDRFull, name string, value float64) driver.Fan {
	if s.SensorUnit.Percentage {
		return driver.Fan{Name: name, Speed: value, Max: 100, Unit: driver.Percent}
	}
	f := driver.Fan{Name: name, Speed: value, Unit: driver.RPM}
	if s.SensorMaxReadingRaw != 0xff { // which says only where the scale ends
		f.Max = s.ConvertReading(s.SensorMaxReadingRaw)
	}
	return f
}
