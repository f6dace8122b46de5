package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/heporcloud/hepor/protocol"
)

// refusal is a protocol.Error that knows its HTTP status.
type refusal protocol.Error

var statuses = map[protocol.Code]int{
	protocol.Invalid:         http.StatusBadRequest,
	protocol.Unauthenticated: http.StatusUnauthorized,
	protocol.Forbidden:       http.StatusForbidden,
	protocol.NotFound:        http.StatusNotFound,
	protocol.Conflict:        http.StatusConflict,
	protocol.TooLarge:        http.StatusRequestEntityTooLarge,
	protocol.TooMany:         http.StatusTooManyRequests,
	protocol.Unavailable:     http.StatusServiceUnavailable,
}

func (r *refusal) Error() string { return r.Message }

func (r *refusal) GetStatus() int {
	if status, known := statuses[r.Code]; known {
		return status
	}
	return http.StatusInternalServerError
}

func init() {
	huma.NewError = fromHuma // huma's only way to give errors another form
}

// fromHuma leaves out the values that huma would quote, since a body may hold a password or an environment.
func fromHuma(status int, message string, causes ...error) huma.StatusError {
	if status >= http.StatusInternalServerError {
		return &refusal{Code: protocol.Internal, Message: message}
	}
	for _, cause := range causes {
		if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
			message = fmt.Sprintf("%.100s: %.300s", detail.Location, detail.Message)
			break
		}
	}
	return &refusal{Code: protocol.Invalid, Message: message}
}

// errorWriter turns errors into answers. It logs those that are faults of the controller.
type errorWriter struct{ log *slog.Logger }

// refusal keeps the message of an error that has a code. Any other error may hold internal details, so the caller gets
// only a general message.
func (e errorWriter) refusal(err error) *refusal {
	if coded, ok := errors.AsType[*protocol.Error](err); ok {
		if coded.Code == protocol.Internal {
			e.log.Error("cannot answer a request", "error", err)
		}
		return &refusal{Code: coded.Code, Message: err.Error(), Fresh: coded.Fresh}
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return &refusal{Code: protocol.Unavailable, Message: "the request was given up before it was decided"}
	}
	e.log.Error("cannot answer a request", "error", err)
	return &refusal{Code: protocol.Internal, Message: "the controller failed to answer; its log says why"}
}

func (e errorWriter) write(w http.ResponseWriter, err error) {
	refusal := e.refusal(err)
	w.Header().Set("Content-Type", "application/json")
	if refusal.Code == protocol.Unauthenticated {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.WriteHeader(refusal.GetStatus())
	_ = json.NewEncoder(w).Encode(refusal) // the caller may have left
}
