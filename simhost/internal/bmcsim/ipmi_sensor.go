package bmcsim

import (
	"context"
	"math"

	"github.com/bougou/go-ipmi/pkg/hal"
	"github.com/bougou/go-ipmi/pkg/types"
)

// The sensors' numbers, which are also the IDs of their records.
const (
	temperatureSensor = 1
	fanSensor         = 2
)

const (
	rpmPerStep      = 100
	scanningEnabled = 0xc0
)

func storeSensors(store hal.SDRStore) error {
	temperature := sensorRecord(temperatureSensor, "CPU Temp", types.SensorTypeTemperature, types.SensorUnitType_DegreesC)
	temperature.UCR_Raw, temperature.Mask.Threshold.UCR.Readable = uint8(CriticalTemperature), true
	fan := sensorRecord(fanSensor, "Fan", types.SensorTypeFan, types.SensorUnitType_RPM)
	fan.M, fan.SensorMaxReadingRaw = rpmPerStep, maxFanRPM/rpmPerStep
	for _, record := range []*types.SDRFull{temperature, fan} {
		id := uint16(record.SensorNumber)
		if err := store.Write(context.Background(), id, record.Pack(id)); err != nil {
			return err
		}
	}
	return nil
}

func sensorRecord(
	number types.SensorNumber, name string, kind types.SensorType, unit types.SensorUnitType,
) *types.SDRFull {
	return &types.SDRFull{
		GeneratorID: types.GeneratorID(types.BMC_SA), SensorNumber: number, IDStringBytes: []byte(name),
		SensorType: kind, SensorEventReadingType: types.EventReadingTypeThreshold,
		SensorUnit: types.SensorUnit{BaseUnit: unit}, ReadingFactors: types.ReadingFactors{M: 1},
		SensorMaxReadingRaw: math.MaxUint8,
	}
}

func (b *IPMI) sensorReading(request []byte) ([]byte, types.CompletionCode) {
	var steps float64
	switch status := b.systems[0].Machine.Status(); request[0] {
	case temperatureSensor:
		steps = float64(status.Temperature)
	case fanSensor:
		steps = status.Fan * maxFanRPM / rpmPerStep
	default:
		return nil, codeNotPresent
	}
	return []byte{byte(min(max(math.Round(steps), 0), math.MaxUint8)), scanningEnabled, 0}, codeOK
}
