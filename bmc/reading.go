package bmc

import "github.com/heporcloud/hepor/bmc/internal/driver"

type (
	// Reading is what a BMC says of one system: Power, Watts (nil if unknown), Temperatures, Fans, Cap (nil if none is
	// in force) and CanCap.
	Reading = driver.Reading
	// Temperature is a sensor's Name, its reading in Celsius, and its Critical threshold (0 if unknown).
	Temperature = driver.Temperature
	// Fan is a fan's Name, its Speed and its Max (0 if unknown), both in its Unit.
	Fan = driver.Fan
	// FanUnit is what a fan's speed is counted in.
	FanUnit = driver.FanUnit
	// System is what a probe finds out about one system: ID, Name, Vendor, Model, a Reading, its ResetTypes, and whether
	// it offers a Graceful shutdown.
	System = driver.System
)

// The units of fan speed.
const (
	RPM     = driver.RPM
	Percent = driver.Percent
)
