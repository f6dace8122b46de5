// Package command drives an outlet of a PDU or a smart plug by running the administrator's programs. It never starts a
// shell, and puts nothing into their arguments.
package command

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/heporcloud/hepor/bmc/internal/driver"
	"github.com/heporcloud/hepor/protocol"
)

const maxOutput = 4096

// Config is bmc.Command.
type Config struct {
	On, Off, Status, Watts, Env []string
}

// Driver implements driver.Driver.
type Driver struct {
	config  Config
	timeout time.Duration
}

// New returns a driver that gives each program timeout to finish.
func New(config Config, timeout time.Duration) *Driver { return &Driver{config, timeout} }

// Power implements driver.Driver.
func (d *Driver) Power(ctx context.Context, _ string) (protocol.Power, error) {
	output, err := d.run(ctx, d.config.Status)
	if err != nil {
		return protocol.PowerUnknown, err
	}
	switch strings.ToLower(output) {
	case "on", "1", "true":
		return protocol.PowerOn, nil
	case "off", "0", "false":
		return protocol.PowerOff, nil
	default:
		return protocol.PowerUnknown, fmt.Errorf("the status program printed %q, not on or off", d.redact(output))
	}
}

// Switch implements driver.Driver.
func (d *Driver) Switch(ctx context.Context, _ string, action driver.Action) error {
	argv := d.config.On
	switch action {
	case driver.On:
	case driver.ForceOff:
		argv = d.config.Off
	default:
		return fmt.Errorf("%w: an outlet can only cut the power", driver.ErrNoGraceful)
	}
	_, err := d.run(ctx, argv)
	return err
}

// Measure leaves the watts unknown if their program fails, since the outlet's state is worth having without them.
func (d *Driver) Measure(ctx context.Context, _ string, _ protocol.Power) (driver.Reading, error) {
	var reading driver.Reading
	if len(d.config.Watts) > 0 {
		output, _ := d.run(ctx, d.config.Watts)
		if watts, err := strconv.ParseFloat(strings.TrimRight(output, " Ww"), 64); err == nil {
			reading.Watts = driver.Plausible(watts)
		}
	}
	return reading, nil
}

// SetCap implements driver.Driver.
func (*Driver) SetCap(context.Context, string, protocol.Watts) error {
	return fmt.Errorf("%w: an outlet has no power cap", driver.ErrUnsupported)
}

// Close implements driver.Driver.
func (*Driver) Close(context.Context) error { return nil }

// run returns what a program prints. At the deadline it kills the program's children too, so that none switches late.
func (d *Driver) run(ctx context.Context, argv []string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	var stdout, stderr prefixBuffer
	program := exec.CommandContext(ctx, argv[0], argv[1:]...) //nolint:gosec // Running these is the driver's purpose.
	program.Stdout, program.Stderr, program.Env = &stdout, &stderr, d.environment()
	program.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	program.Cancel = func() error { return syscall.Kill(-program.Process.Pid, syscall.SIGKILL) }
	program.WaitDelay = time.Second
	switch err := program.Run(); {
	case err == nil:
		return strings.TrimSpace(string(stdout)), nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("%w: %q did not finish in time", driver.ErrUnreachable, argv[0])
	default:
		return "", fmt.Errorf("%w: %q failed (%w) and printed %q",
			driver.ErrUnreachable, argv[0], err, d.redact(string(stderr)))
	}
}

func (d *Driver) environment() []string {
	environment := []string{}
	for _, name := range []string{"PATH", "HOME", "LANG"} {
		if value, set := os.LookupEnv(name); set {
			environment = append(environment, name+"="+value)
		}
	}
	return append(environment, d.config.Env...)
}

// redact hides the values of Env in a program's output.
func (d *Driver) redact(output string) string {
	for _, pair := range d.config.Env {
		if _, value, _ := strings.Cut(pair, "="); value != "" {
			output = strings.ReplaceAll(output, value, "***")
		}
	}
	return driver.Printable(output)
}

// prefixBuffer keeps the start of what is written to it.
type prefixBuffer []byte

func (h *prefixBuffer) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), maxOutput-len(*h))]...)
	return len(data), nil
}
