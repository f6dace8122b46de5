package bmc

import "github.com/heporcloud/hepor/bmc/internal/driver"

// The failures that errors.Is tells apart.
var (
	// ErrUnreachable means that the BMC is silent, overloaded or in back-off after such a failure. The host's power
	// is unknown, and a command may or may not have arrived.
	ErrUnreachable = driver.ErrUnreachable
	// ErrRefused means that the BMC refused the credentials, now or lately.
	ErrRefused = driver.ErrRefused
	// ErrUntrusted means that the BMC's certificate failed verification. Nothing was sent.
	ErrUntrusted = driver.ErrUntrusted
	// ErrNoGraceful means that the host has to be shut down from within.
	ErrNoGraceful = driver.ErrNoGraceful
	// ErrUnsupported means that the BMC lacks the operation.
	ErrUnsupported = driver.ErrUnsupported
)
