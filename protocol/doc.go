// Package protocol holds what Hepor's programs say to each other and to users: units, the job file, the messages on
// the bus and the bodies of the HTTP API.
//
// It is pure: it does no I/O and reads no clock. Fields are only ever added.
package protocol
