package ipmi

import (
	"context"
	"errors"

	"github.com/heporcloud/hepor/bmc/internal/driver"
	"github.com/heporcloud/hepor/protocol"
)

// Kind describes the driver to package bmc.
var Kind = driver.Kind{
	Name: protocol.IPMI, Title: "IPMI", Ciphers: true,
	Schemes:     []driver.Scheme{{Name: "ipmi", Port: "623"}},
	ParseSystem: parseSystem,
	CheckLogin:  CheckLogin,
	New:         func(config driver.Config) driver.Driver { return New(config) },
	Probe:       probe,
}

func parseSystem(path, name string) (string, error) {
	if path != "" || name != "" && name != SystemID {
		return "", errors.New("an IPMI BMC has one system, so it takes neither a path nor a system's name")
	}
	return name, nil
}

func probe(ctx context.Context, config driver.Config, report *driver.Report) error {
	d := New(config)
	defer d.Close(context.WithoutCancel(ctx)) // The BMC expires a session that could not be closed.
	report.Version = "2.0"
	if config.Username == "" {
		report.LoginNeeded = true
		return d.Ping(ctx)
	}
	system, err := d.Describe(ctx)
	report.Systems, report.Vendor, report.Cipher = []driver.System{system}, system.Vendor, d.Cipher()
	return err
}
