package bmc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/heporcloud/hepor/bmc/internal/driver"
	"github.com/heporcloud/hepor/internal/backoff"
)

const (
	// maxBackoffFactor caps the back-off at this many times Options.Backoff.
	maxBackoffFactor = 32
	logoutTries      = 3
)

var errClosed = errors.New("the pool of BMC connections is closed")

// urgency says whether a call respects the back-off. Commands are rare and somebody waits for them, so they always try.
type urgency bool

const (
	routine urgency = false
	urgent  urgency = true
)

// operation is what a call does while it holds the connection's lock.
type operation func(context.Context, driver.Driver) error

// connection serialises the calls to one BMC, for all its systems, and backs off after failures.
type connection struct {
	options Options
	closed  <-chan struct{}
	// lock is a mutex whose wait can be cancelled. It guards the fields below.
	lock chan struct{}

	driver driver.Driver
	login  login
	name   string

	failures    int
	unreachable backoffState
	refusals    map[credentials]backoffState
}

// backoffState is a recent failure, which calls return until a given time without contacting the BMC.
type backoffState struct {
	cause error
	until time.Time
}

func (s backoffState) err() error {
	if time.Now().Before(s.until) {
		return s.cause
	}
	return nil
}

func newConnection(options Options, closed <-chan struct{}) *connection {
	return &connection{
		options: options, closed: closed, lock: make(chan struct{}, 1), refusals: map[credentials]backoffState{},
	}
}

// call runs work under the lock, logged in as h, unless a back-off is in force.
func (c *connection) call(ctx context.Context, h *Host, u urgency, work operation) error {
	ctx, cancel := context.WithTimeout(ctx, timeoutsPerCall*c.options.Timeout)
	defer cancel()
	go func() {
		select {
		case <-c.closed:
			cancel()
		case <-ctx.Done():
		}
	}()
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
	case <-ctx.Done():
	}
	if err := c.checkAllowed(ctx, h, u); err != nil {
		return err
	}
	c.logInAs(ctx, h)
	err := work(ctx, c.driver)
	if !errors.Is(ctx.Err(), context.Canceled) || errors.Is(err, ErrRefused) {
		c.record(err)
	}
	return err
}

// checkAllowed returns why a call may not be sent. It reads the guarded fields only if ctx has not ended, in which
// case call holds the lock.
func (c *connection) checkAllowed(ctx context.Context, h *Host, u urgency) error {
	select {
	case <-c.closed:
		return errClosed
	case <-ctx.Done():
		return fmt.Errorf("%w: nothing was sent: %w", ErrUnreachable, ctx.Err())
	default:
	}
	if err := c.refusals[h.login.credentials].err(); err != nil || u == urgent {
		return err
	}
	return c.unreachable.err()
}

// logInAs makes the driver h's, ending the session of any other login first.
func (c *connection) logInAs(ctx context.Context, h *Host) {
	if c.driver != nil && c.login == h.login {
		return
	}
	if c.driver != nil {
		_ = c.driver.Close(ctx) // The BMC expires a session that it cannot be asked to end.
	}
	c.driver, c.login, c.name = h.newDriver(), h.login, h.name
}

func (c *connection) record(err error) {
	if errors.Is(err, ErrUnreachable) {
		policy := backoff.Policy{First: c.options.Backoff, Max: maxBackoffFactor * c.options.Backoff}
		c.unreachable = backoffState{err, time.Now().Add(policy.Delay(c.failures))}
		c.failures++
		return
	}
	c.failures, c.unreachable = 0, backoffState{}
	if errors.Is(err, ErrRefused) {
		c.refusals[c.login.credentials] = backoffState{err, time.Now().Add(c.options.RefusalBackoff)}
	}
}

func (c *connection) close() error {
	c.lock <- struct{}{}
	defer func() { <-c.lock }()
	if c.driver == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*c.options.Timeout)
	defer cancel()
	var err error
	for range logoutTries {
		if err = c.driver.Close(ctx); err == nil {
			return nil
		}
	}
	return fmt.Errorf("log out of %s: %w", c.name, err)
}
