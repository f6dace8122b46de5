package driver

import (
	"errors"
	"fmt"
	"strings"
)

// The failures that callers tell apart. Package bmc documents them.
var (
	ErrUnreachable = errors.New("the BMC cannot be reached")
	ErrRefused     = errors.New("the BMC refused the password")
	ErrUntrusted   = errors.New("the BMC's certificate is not trusted")
	ErrNoGraceful  = errors.New("the BMC offers no graceful shutdown")
	ErrUnsupported = errors.New("not supported")
)

// Refused returns ErrRefused with the account's name and the remedy.
func Refused(username string) error {
	if username == "" {
		return fmt.Errorf("%w: none was given; give a user name and a password", ErrRefused)
	}
	return fmt.Errorf("%w for %q; check the host's BMC user name and password", ErrRefused, username)
}

// SystemError says that a name does not pick exactly one of a BMC's systems.
type SystemError struct {
	Name    string
	Matches int
	// Systems holds the IDs of all the BMC's systems, sorted.
	Systems []string
}

func (e *SystemError) Error() string {
	choices := strings.Join(e.Systems, ", ")
	switch {
	case len(e.Systems) == 0:
		return "the BMC lists no systems"
	case e.Name == "":
		return "no system is named; name one of the BMC's: " + choices
	case e.Matches == 0:
		return fmt.Sprintf("the BMC has no system %q; name one of: %s", e.Name, choices)
	default:
		return fmt.Sprintf("%q matches %d of the BMC's systems; name one of: %s", e.Name, e.Matches, choices)
	}
}
