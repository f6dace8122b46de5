// Package bmc reads and switches the power of hosts: over Redfish, over IPMI, or by commands that drive a PDU.
//
// A [Pool] holds the connections and hands out a [Host] for each [Target]. [Probe] says what a BMC can do. Power goes
// through bmclib's client, with Hepor's own drivers as its only providers. A driver is a package under internal
// that exports a driver.Kind, and an entry of the table in drivers.go.
//
// The package decides nothing: when to switch, how often to try again and when to force belong to its caller. A call
// that succeeds was accepted by the BMC, which proves nothing until the state reads back. No error holds a password.
package bmc
