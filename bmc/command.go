package bmc

import (
	"errors"
	"fmt"
	"strings"

	"github.com/heporcloud/hepor/bmc/internal/command"
	"github.com/heporcloud/hepor/bmc/internal/driver"
)

// Command switches a host by running programs, for an outlet of a PDU or a smart plug. Whoever fills it in can run
// anything as the controller, so it must come from the controller's own configuration, never from the API.
//
// Each field but Env is a program and its arguments, run as they are: no shell, and nothing is substituted.
type Command struct {
	On, Off []string
	// Status prints on or off, or 1 or 0, or true or false.
	Status []string
	// Watts, if set, prints a number.
	Watts []string
	// Env holds NAME=VALUE pairs, and is the place for secrets: other users can read arguments. The programs get these
	// and PATH, HOME and LANG, and nothing else of the controller's environment.
	Env []string
}

// Validate reports what is wrong with c, without running anything.
func (c Command) Validate() error {
	for _, argv := range [][]string{c.On, c.Off, c.Status} {
		if len(argv) == 0 || argv[0] == "" {
			return errors.New("a power command needs a program for each of on, off and status")
		}
	}
	for i, pair := range c.Env {
		if strings.Index(pair, "=") < 1 {
			return fmt.Errorf("entry %d of a power command's environment is not NAME=VALUE", i+1)
		}
	}
	return nil
}

// Command returns the handle of a host that programs switch. An outlet can only cut the power, so Shutdown fails with
// ErrNoGraceful, and Power is the outlet's state: it stays on after the host has shut itself down.
func (p *Pool) Command(c Command) (*Host, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	return &Host{
		name: fmt.Sprintf("the outlet behind %q", c.Status[0]), connection: p.connection(fmt.Sprintf("%q", c)),
		newDriver: func() driver.Driver { return command.New(command.Config(c), p.options.Timeout) },
	}, nil
}
