package redfish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/bmc/internal/driver"
	"github.com/heporcloud/hepor/protocol"
)

// Kind describes the driver to package bmc.
var Kind = driver.Kind{
	Name: protocol.Redfish, Title: "Redfish", ManySystems: true,
	Schemes:     []driver.Scheme{{Name: "https", Alias: "redfish", Port: "443", TLS: true}, {Name: "http", Port: "80"}},
	ParseSystem: parseSystem,
	New:         func(config driver.Config) driver.Driver { return New(config) },
	Probe:       probe,
}

// parseSystem accepts the service root as a path, and a system's path in place of its name.
func parseSystem(path, name string) (string, error) {
	id, isSystem := strings.CutPrefix(path, "/redfish/v1/Systems/")
	switch {
	case isSystem && name == "":
		return path, nil
	case isSystem && name != id && name != path:
		return "", fmt.Errorf("the URL names system %q, not %q; name it once", id, name)
	case !isSystem && !slices.Contains([]string{"", "/redfish", "/redfish/v1", "/redfish/v1/Systems"}, path):
		return "", errors.New("the URL's path is neither /redfish/v1 nor a system's; leave it out")
	}
	return name, nil
}

func probe(ctx context.Context, config driver.Config, report *driver.Report) error {
	d := New(config)
	defer d.Close(context.WithoutCancel(ctx)) // The BMC expires a session that could not be closed.
	systems, err := d.Describe(ctx)
	if errors.Is(err, driver.ErrUntrusted) && config.Trust == (driver.Trust{}) {
		return probeUnverified(ctx, config, d.Certificate(), report)
	}
	report.LoginNeeded = errors.Is(err, driver.ErrRefused) && config.Username == ""
	if err != nil && !report.LoginNeeded {
		return err
	}
	report.Systems = append(report.Systems, systems...)
	report.Vendor, report.Version = d.Service()
	if certificate := d.Certificate(); certificate != nil {
		report.Fingerprint, report.Verified = certificate.String(), true
	}
	return nil
}

// probeUnverified probes again without credentials, accepting the certificate that the BMC has just presented.
func probeUnverified(ctx context.Context, config driver.Config, presented *driver.Fingerprint, report *driver.Report,
) error {
	note := "the certificate is not trusted"
	if config.Username != "" {
		note += ", so the credentials were not sent"
	}
	config.Trust.Pin, config.Username, config.Password = presented, "", ""
	err := probe(ctx, config, report)
	report.Verified = false
	report.Notes = append(report.Notes,
		note+"; compare the fingerprint with the one that the BMC's console shows, then pin it")
	return err
}
