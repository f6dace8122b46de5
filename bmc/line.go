package bmc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/heporcloud/hepor/bmc/internal/driver"
)

const (
	maxDoublings = 5
	logoutTries  = 3
)

var errClosed = errors.New("the pool of BMC connections is closed")

// urgency says whether a call respects the back-off. Commands are rare and somebody waits for them, so they always try.
type urgency bool

const (
	routine urgency = false
	urgent  urgency = true
)

// operation is what a call does during its turn.
type operation func(context.Context, driver.Driver) error

// line is the way to one BMC, shared by all its systems.
type line struct {
	options Options
	closed  <-chan struct{}
	// turn is a lock that a waiter can give up on. It guards the rest.
	turn chan struct{}

	driver driver.Driver
	login  login
	name   string

	failures int
	silence  setback
	refusals map[credentials]setback
}

// setback is a failure that stands in for further tries until a given time.
type setback struct {
	cause error
	until time.Time
}

func (s setback) err() error {
	if time.Now().Before(s.until) {
		return s.cause
	}
	return nil
}

func newLine(options Options, closed <-chan struct{}) *line {
	return &line{options: options, closed: closed, turn: make(chan struct{}, 1), refusals: map[credentials]setback{}}
}

// call runs work once it is h's turn, unless a recent failure forbids it.
func (l *line) call(ctx context.Context, h *Host, u urgency, work operation) error {
	ctx, cancel := context.WithTimeout(ctx, timeoutsPerCall*l.options.Timeout)
	defer cancel()
	go func() {
		select {
		case <-l.closed:
			cancel()
		case <-ctx.Done():
		}
	}()
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
	}
	if err := l.obstacle(ctx, h, u); err != nil {
		return err
	}
	l.logInAs(ctx, h)
	err := work(ctx, l.driver)
	if !errors.Is(ctx.Err(), context.Canceled) || errors.Is(err, ErrRefused) {
		l.record(err)
	}
	return err
}

// obstacle touches the line's state only if ctx is live, which means that the turn is held.
func (l *line) obstacle(ctx context.Context, h *Host, u urgency) error {
	select {
	case <-l.closed:
		return errClosed
	case <-ctx.Done():
		return fmt.Errorf("%w: nothing was sent: %w", ErrUnreachable, ctx.Err())
	default:
	}
	if err := l.refusals[h.login.credentials].err(); err != nil || u == urgent {
		return err
	}
	return l.silence.err()
}

// logInAs makes the driver h's, ending the session of any other login first.
func (l *line) logInAs(ctx context.Context, h *Host) {
	if l.driver != nil && l.login == h.login {
		return
	}
	if l.driver != nil {
		_ = l.driver.Close(ctx) // The BMC expires a session that it cannot be asked to end.
	}
	l.driver, l.login, l.name = h.newDriver(), h.login, h.name
}

func (l *line) record(err error) {
	if errors.Is(err, ErrUnreachable) {
		l.silence = setback{err, time.Now().Add(l.options.Backoff << min(l.failures, maxDoublings))}
		l.failures++
		return
	}
	l.failures, l.silence = 0, setback{}
	if errors.Is(err, ErrRefused) {
		l.refusals[l.login.credentials] = setback{err, time.Now().Add(l.options.RefusalBackoff)}
	}
}

func (l *line) close() error {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	if l.driver == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*l.options.Timeout)
	defer cancel()
	var err error
	for range logoutTries {
		if err = l.driver.Close(ctx); err == nil {
			return nil
		}
	}
	return fmt.Errorf("log out of %s: %w", l.name, err)
}
