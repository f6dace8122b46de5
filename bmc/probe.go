package bmc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/heporcloud/hepor/bmc/internal/redfish"
)

// probeTimeout allows for a slow BMC with hundreds of sensors.
const probeTimeout = 5 * time.Minute

// Report is what a probe finds out about a BMC. Its texts hold no control characters.
type Report struct {
	URL string `json:"url"`
	// Protocol is "redfish" or "ipmi".
	Protocol string `json:"protocol"`
	Version  string `json:"version,omitempty"`
	Vendor   string `json:"vendor,omitempty"`
	// Fingerprint is that of the BMC's certificate, in the form that Target takes.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Verified is whether the certificate matched the pin, the CA or the system's roots.
	Verified bool `json:"verified"`
	// Cipher is the IPMI cipher suite that worked.
	Cipher int `json:"cipher,omitempty"`
	// LoginNeeded is set if the probe did not log in and the BMC shows no systems without.
	LoginNeeded bool `json:"login_needed"`
	// Systems holds all of the BMC's systems, whichever the target names. It is never nil.
	Systems []System `json:"systems"`
	// Notes tell a person what the probe left out, and what to do about it.
	Notes []string `json:"notes,omitempty"`
}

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
	report := Report{URL: e.origin.String(), Systems: []System{}}
	if e.origin.Scheme == "ipmi" {
		err = report.probeIPMI(ctx, e)
	} else {
		err = report.probeRedfish(ctx, e)
	}
	if err != nil {
		return Report{}, fmt.Errorf("probe %v: %w", &e.origin, err)
	}
	if report.LoginNeeded && target.Username == "" {
		report.Notes = append(report.Notes, "the BMC shows its systems only after a login; give a user name and a password")
	}
	return report, nil
}

func (r *Report) probeRedfish(ctx context.Context, e endpoint) error {
	d := e.newRedfish(defaultTimeout)
	defer d.Close(context.WithoutCancel(ctx)) // The BMC expires a session that it does not end.
	systems, err := d.Describe(ctx)
	if errors.Is(err, ErrUntrusted) && e.trust == (redfish.Trust{}) {
		return r.probeUnverified(ctx, e, d.Certificate())
	}
	r.LoginNeeded = errors.Is(err, ErrRefused) && e.login.username == ""
	if err != nil && !r.LoginNeeded {
		return err
	}
	r.Protocol, r.Systems = "redfish", append(r.Systems, systems...)
	r.Vendor, r.Version = d.Service()
	if certificate := d.Certificate(); certificate != nil {
		r.Fingerprint, r.Verified = certificate.String(), true
	}
	return nil
}

func (r *Report) probeUnverified(ctx context.Context, e endpoint, certificate *redfish.Fingerprint) error {
	note := "the certificate is not trusted"
	if e.login.username != "" {
		note += ", so the credentials were not sent"
	}
	e.trust.Pin, e.login.credentials = certificate, credentials{}
	err := r.probeRedfish(ctx, e)
	r.Verified = false
	r.Notes = append(r.Notes, note+"; compare the fingerprint with the one that the BMC's console shows, then pin it")
	return err
}

func (r *Report) probeIPMI(ctx context.Context, e endpoint) error {
	d := e.newIPMI(defaultTimeout)
	defer d.Close(context.WithoutCancel(ctx)) // The BMC expires a session that it does not end.
	r.Protocol, r.Version = "ipmi", "2.0"
	if e.login.username == "" {
		r.LoginNeeded = true
		return d.Ping(ctx)
	}
	system, err := d.Describe(ctx)
	r.Systems, r.Vendor, r.Cipher = []System{system}, system.Vendor, d.Cipher()
	return err
}
