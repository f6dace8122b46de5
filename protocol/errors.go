package protocol

import "fmt"

// Code classifies an Error for programs.
type Code string

// The codes.
const (
	Invalid         Code = "invalid"
	NotFound        Code = "not-found"
	Conflict        Code = "conflict"
	Unauthenticated Code = "unauthenticated"
	Forbidden       Code = "forbidden"
	TooLarge        Code = "too-large"
	TooMany         Code = "too-many"
	// Unavailable means that no leader could decide. A change that was asked for may or may not have been made.
	Unavailable Code = "unavailable"
	// UnknownVersion means that a newer release wrote the data.
	UnknownVersion Code = "unknown-version"
	Internal       Code = "internal"
)

// Error is a refusal that can cross the wire.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Fresh goes with the refusal of a stale offer.
	Fresh *Quote `json:"fresh,omitempty"`
	// Cause is set by package client to one of its sentinel errors, for errors.Is. It does not cross the wire.
	Cause error `json:"-"`
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns Cause.
func (e *Error) Unwrap() error { return e.Cause }

// Errorf returns an Error with this code.
func (c Code) Errorf(format string, args ...any) *Error {
	return &Error{Code: c, Message: fmt.Sprintf(format, args...)}
}
