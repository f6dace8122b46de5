package power

import (
	"context"
	"errors"

	"github.com/heporcloud/hepor/bmc"
)

// notSentError is an error of this package's own, which quotes nothing of a BMC.
type notSentError struct{ error }

// summary says what kind of failure an error is, in words that every user may read. The error itself may have the BMC's
// address, its user and whatever it or a program printed, and is for administrators.
func summary(err error) string {
	if own, is := errors.AsType[notSentError](err); is {
		return own.Error()
	}
	for _, kind := range []error{
		bmc.ErrRefused, bmc.ErrUntrusted, bmc.ErrNoGraceful, bmc.ErrUnreachable, errNoSwitch,
	} {
		if errors.Is(err, kind) {
			return kind.Error()
		}
	}
	switch {
	case errors.Is(err, bmc.ErrUnsupported):
		return "the BMC does not support the request"
	case errors.Is(err, context.DeadlineExceeded):
		return "the BMC did not answer in time"
	default:
		return "the request to the BMC failed"
	}
}
