package bmc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/heporcloud/hepor/bmc/internal/driver"
)

// probeTimeout allows for a slow BMC with hundreds of sensors.
const probeTimeout = 5 * time.Minute

// Report is what a probe finds out about a BMC: its URL, Protocol, Version and Vendor, its certificate's Fingerprint
// and whether that was Verified, the Cipher that worked, LoginNeeded, its Systems, and Notes for a person.
type Report = driver.Report

// Probe says what a BMC can do, and changes nothing. Without credentials it does not log in.
//
// If the target has neither a fingerprint nor a CA and the system's roots do not vouch for the BMC, Probe goes on
// without sending the credentials, and reports the fingerprint to pin.
func Probe(ctx context.Context, target Target) (Report, error) {
	e, err := target.parse()
	if err != nil {
		return Report{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	report := Report{URL: e.config.URL.String(), Protocol: string(e.kind.Name), Systems: []System{}}
	e.config.Timeout = defaultTimeout
	if e.kind.Probe != nil {
		err = e.kind.Probe(ctx, e.config, &report)
	} else {
		err = probeOneSystem(ctx, e, &report)
	}
	if err != nil {
		return Report{}, fmt.Errorf("probe %v: %w", e.config.URL, err)
	}
	if report.LoginNeeded && target.Username == "" {
		report.Notes = append(report.Notes, "the BMC shows its systems only after a login; give a user name and a password")
	}
	return report, nil
}

// probeOneSystem serves a driver that has no Probe of its own, by reading the target's system.
func probeOneSystem(ctx context.Context, e endpoint, report *Report) error {
	d := e.kind.New(e.config)
	defer d.Close(context.WithoutCancel(ctx)) // The BMC expires a session that could not be closed.
	reading, err := read(ctx, d, e.config.System)
	if errors.Is(err, ErrRefused) && e.config.Username == "" {
		report.LoginNeeded = true
		return nil
	}
	resets := []string{"On", "GracefulShutdown", "ForceOff"}
	if e.kind.Outlet {
		resets = []string{"On", "ForceOff"}
	}
	report.Systems = []System{{
		ID: cmp.Or(e.config.System, "system"), Reading: reading, ResetTypes: resets, Graceful: !e.kind.Outlet,
	}}
	return err
}
