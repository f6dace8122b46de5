package redfish

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish/common"

	"github.com/heporcloud/hepor/bmc/internal/driver"
)

// statusError is an answer that is of no use: an HTTP failure, or a body that is not JSON.
type statusError struct {
	status    int
	messageID string
	message   string
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("the BMC answered %d %s", e.status, http.StatusText(e.status))
	if e.message != "" {
		text += ": " + e.message
	}
	return text
}

// Is makes a BMC that is overloaded or restarting count as unreachable.
func (e *statusError) Is(target error) bool {
	return target == driver.ErrUnreachable && slices.Contains([]int{http.StatusTooManyRequests,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}, e.status)
}

// answered reports whether err is an answer of the BMC, with one of the statuses if any are given.
func answered(err error, statuses ...int) bool {
	failure, ok := errors.AsType[*statusError](err)
	return ok && (len(statuses) == 0 || slices.Contains(statuses, failure.status))
}

// mentions reports whether err is an answer whose message ID holds word.
func mentions(err error, word string) bool {
	failure, ok := errors.AsType[*statusError](err)
	return ok && strings.Contains(failure.messageID, word)
}

// translate strips an error from gofish of the raw answer, which may echo the password.
func translate(err error, password string) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	answer, ok := errors.AsType[*common.Error](err)
	if !ok {
		return err
	}
	failure := &statusError{status: answer.HTTPReturnedStatusCode, messageID: answer.Code}
	if answer.Code != "" {
		failure.message = answer.Message
	}
	if len(answer.ExtendedInfos) > 0 {
		detail := answer.ExtendedInfos[0]
		failure.messageID, failure.message = detail.MessageID, cmp.Or(detail.Message, detail.MessageID)
	}
	if password != "" {
		failure.message = strings.ReplaceAll(failure.message, password, "***")
	}
	failure.message = driver.Printable(failure.message)
	return failure
}
