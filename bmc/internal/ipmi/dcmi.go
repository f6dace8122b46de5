package ipmi

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/command/dcmi"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/heporcloud/hepor/bmc/internal/driver"
	"github.com/heporcloud/hepor/protocol"
)

// Completion codes and an exception action from the DCMI 1.5 specification.
const (
	codeNoActiveLimit      types.CompletionCode      = 0x80
	codeLimitOutOfRange    types.CompletionCode      = 0x84
	codeCorrectionRejected types.CompletionCode      = 0x85
	codeSamplingRejected   types.CompletionCode      = 0x89
	logOnly                types.DCMIExceptionAction = 0x11
)

// timings holds a cap's correction times and sampling periods to try in turn. BMCs differ in what they take, and do not
// say.
var timings = []struct {
	correctionMillis uint32
	samplingSeconds  uint16
}{{6000, 1}, {6000, 5}, {1000, 1}, {20000, 10}}

// unanswered returns err if the BMC gave no answer. An answer that is a refusal, or malformed, only means no reading.
func unanswered(err error) error {
	if answered(err) || errors.Is(err, types.ErrUnpackedDataTooShort) ||
		errors.Is(err, types.ErrDCMIGroupExtensionIDMismatch) {
		return nil
	}
	return err
}

func readDCMI(ctx context.Context, c *client.Client, reading *driver.Reading) error {
	power, err := c.GetDCMIPowerReading(ctx)
	if err != nil {
		return unanswered(err)
	}
	if power.PowerMeasurementActive {
		reading.Watts = driver.Plausible(float64(power.CurrentPower))
	}
	limit, err := c.GetDCMIPowerLimit(ctx)
	if err == nil {
		reading.Cap = driver.Plausible(float64(limit.PowerLimitRequested))
	}
	reading.CanCap = err == nil || isCode(err, codeNoActiveLimit)
	return unanswered(err)
}

// SetCap implements driver.Driver.
func (d *Driver) SetCap(ctx context.Context, _ string, limit protocol.Watts) error {
	err := d.do(ctx, func(c *client.Client) error {
		if limit > 0 {
			if err := setLimit(ctx, c, uint16(min(math.Ceil(float64(limit)), math.MaxUint16))); err != nil {
				return err
			}
		}
		_, err := c.ActivateDCMIPowerLimit(ctx, limit > 0)
		return err
	})
	switch {
	case isCode(err, codeInvalidCommand, codeForbidden):
		return fmt.Errorf("%w: the BMC has no DCMI power cap that an operator may set", driver.ErrUnsupported)
	case isCode(err, codeLimitOutOfRange):
		return fmt.Errorf("the BMC takes no cap of %v", limit)
	default:
		return busy(err)
	}
}

// setLimit asks only for a log entry if the cap cannot be held: it must never cut a busy host's power.
func setLimit(ctx context.Context, c *client.Client, watts uint16) (err error) {
	for _, timing := range timings {
		_, err = c.SetDCMIPowerLimit(ctx, &dcmi.SetDCMIPowerLimitRequest{
			ExceptionAction: logOnly, PowerLimitRequested: watts,
			CorrectionTimeLimitMilliSec: timing.correctionMillis, StatisticsSamplingPeriodSec: timing.samplingSeconds,
		})
		if !isCode(err, codeCorrectionRejected, codeSamplingRejected) {
			break
		}
	}
	return err
}
